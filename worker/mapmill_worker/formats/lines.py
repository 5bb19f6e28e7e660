"""From a file's bytes to blocks of whole lines in UTF-8, which is all that the text formats ever see."""

import codecs
import io
import re
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from mapmill_common.records.batch import BATCH_BYTES
from mapmill_common.splits import compression_of
from mapmill_worker.formats.source import Source

_LINE_END = re.compile(rb"\r\n?|\n")
_LOOKAHEAD_BYTES = 4096

# A lone surrogate stays invalid in UTF-8, so a byte that was bad in any encoding is found later, on its line.
_MARK_BAD_BYTES = "mapmill.mark"
codecs.register_error(_MARK_BAD_BYTES, lambda error: ("\udcff", error.end))


def line_blocks(source: Source) -> Iterator[bytes]:
    """Each block ends with a line end, except perhaps the file's last. The byte order mark is gone."""
    if (content := _in_memory(source)) is not None and _is_utf8(source):
        content = content.removeprefix(codecs.BOM_UTF8)
        return iter([content] if content else [])
    return _streamed_blocks(source)


def _streamed_blocks(source: Source) -> Iterator[bytes]:
    blocks = whole_lines(chunks(source) if _is_utf8(source) else _transcoded(source, chunks(source)))
    if source.start == 0 and (first := next(blocks, b"").removeprefix(codecs.BOM_UTF8)):
        yield first
    yield from blocks


def chunks(source: Source) -> Iterator[bytes]:
    """The bytes of the lines that start in the source's range, decompressed."""
    if (content := _in_memory(source)) is not None:
        return iter([content])
    if compression := compression_of(source.name):
        from mapmill_worker.formats.compression import decompressed

        return decompressed(source, compression)
    start = _line_start(source.file, source.start, source.end)
    return _read(source.file, start, _line_start(source.file, source.end) if start < source.end else start)


def count_line_ends(data: bytes) -> int:
    if b"\r" in data:
        return data.count(b"\n") + data.count(b"\r") - data.count(b"\r\n")
    return data.count(b"\n")


def lines_before(source: Source) -> int:
    """It reads the file up to the range, so it is only for after a failure."""
    if source.start == 0:
        return 0
    end = _line_start(source.file, source.start)
    return sum(map(count_line_ends, whole_lines(_read(source.file, 0, end))))


def _read(file: BinaryIO, start: int, end: int) -> Iterator[bytes]:
    while start < end:
        # Seeking each time lets `lines_before` use the file between two chunks.
        file.seek(start)
        chunk = file.read(min(end - start, BATCH_BYTES))
        if not chunk:
            return  # The file has shrunk, which the task finds out when it checks the pinned size.
        start += len(chunk)
        yield chunk


def _line_start(file: BinaryIO, position: int, limit: float = float("inf")) -> int:
    """Where the first line at or after `position` starts, or the file ends. The search stops at `limit`."""
    if position == 0:
        return 0
    position -= 1
    file.seek(position)
    while position < limit and (data := file.read(_LOOKAHEAD_BYTES)):
        if found := _LINE_END.search(data):
            cut_pair = found.end() == len(data) and data.endswith(b"\r") and file.read(1) == b"\n"
            return position + found.end() + cut_pair
        position += len(data)
    return position


def _in_memory(source: Source) -> bytes | None:
    """The bytes of a small file that is wanted whole, and is not compressed."""
    file = source.file
    if type(file) is not io.BytesIO or source.start or compression_of(source.name):
        return None
    content = file.getvalue()
    return content if len(content) == source.end <= BATCH_BYTES else None


def _is_utf8(source: Source) -> bool:
    encoding = source.format.encoding
    return (
        encoding in ("utf-8", "")
        or source.format.text.binary
        or codecs.lookup(encoding).name.startswith("utf-8")
    )


def _transcoded(source: Source, data: Iterator[bytes]) -> Iterator[bytes]:
    try:
        for text in codecs.iterdecode(data, source.format.encoding, _MARK_BAD_BYTES):
            yield text.encode(errors="surrogatepass")
    except UnicodeError as error:
        raise source.error(f"{source.undecodable()} ({error})", line=1) from None


def whole_lines(data: Iterable[bytes]) -> Iterator[bytes]:
    pending: list[bytes | memoryview] = []
    for chunk in data:
        end = chunk.rfind(b"\n") + 1
        # A CR in the last place may be half of a CRLF.
        end = chunk.rfind(b"\r", end, -1) + 1 or end
        if end:
            yield b"".join([*pending, memoryview(chunk)[:end]]) if pending else chunk[:end]
            pending = []
        if end < len(chunk):
            pending.append(chunk[end:])
    if pending:
        yield b"".join(pending)
