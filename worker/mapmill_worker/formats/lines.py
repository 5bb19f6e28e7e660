"""From a file's bytes to blocks of whole lines in UTF-8, which is all that the text formats ever see."""

import codecs
import io
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import BinaryIO

from mapmill_common.encoding.batch import BATCH_BYTES
from mapmill_common.splits import can_cut, compression_of
from mapmill_worker.formats.file_range import FileSource
from mapmill_worker.formats.not_text import why_not_text

_LINE_END = re.compile(rb"\r\n?|\n")
_LOOKAHEAD_BYTES = 4096
_START_BYTES = 4096
"""How many bytes of a file, at least, are looked at to tell whether it is text."""

# A lone surrogate stays invalid in UTF-8, so a byte that was bad in any encoding is found later, on its line.
_MARK_BAD_BYTES = "mapmill.mark"
codecs.register_error(_MARK_BAD_BYTES, lambda error: ("\udcff", error.end))


def line_blocks(source: FileSource) -> Iterator[bytes]:
    """Each block ends with a line end, except perhaps the file's last. The byte order mark is gone."""
    if (content := _in_memory(source)) is not None and _is_utf8(source):
        _check_text(source, content)
        content = content.removeprefix(codecs.BOM_UTF8)
        return iter([content] if content else [])
    return _streamed_blocks(source)


def _streamed_blocks(source: FileSource) -> Iterator[bytes]:
    blocks = whole_lines(_of_bounded_lines(source))
    if source.start == 0 and (first := next(blocks, b"").removeprefix(codecs.BOM_UTF8)):
        yield first
    yield from blocks


def _of_bounded_lines(source: FileSource) -> Iterator[bytes]:
    """The chunks of text, raising at a line past the record limit. A line inside one chunk is allowed."""
    limit, position, line_start = source.record_limit, 0, 0
    for chunk in text_chunks(source):
        size = position - line_start
        if size + len(chunk) > limit:
            end = _LINE_END.search(chunk)
            if size + (end.start() if end else len(chunk)) > limit:
                before = _line_ends_within(_utf8_chunks(source), line_start)
                raise source.too_large("the line", lines_before(source) + before + 1)
        end_of_lines = chunk.rfind(b"\n") + 1
        if end_of_lines := chunk.rfind(b"\r", end_of_lines) + 1 or end_of_lines:
            line_start = position + end_of_lines
        position += len(chunk)
        yield chunk


def text_chunks(source: FileSource) -> Iterator[bytes]:
    """As `_utf8_chunks`, but a file that is plainly not text is an error."""
    _check_text(source, b"")
    data = _utf8_chunks(source)
    if source.start == 0:
        first, size = [], 0
        while size < _START_BYTES and (chunk := next(data, None)) is not None:
            first.append(chunk)
            size += len(chunk)
        if size < _START_BYTES and can_cut(source.name, source.format):
            check_start(source)  # The range may be shorter than the file.
        else:
            _check_text(source, b"".join(first))
        data = chain(first, data)
    return data


def check_start(source: FileSource) -> None:
    """Raise if a splittable file does not start as text, whichever range of it the source has."""
    _check_text(source, b"".join(_as_utf8(source, _read(source.file, 0, _START_BYTES))))


def _check_text(source: FileSource, start: bytes) -> None:
    problem = why_not_text(source, start)
    if problem and not source.format.text.binary:
        raise source.error(problem)


def whole_content(source: FileSource, as_utf8: bool) -> bytes:
    """The file in one piece, decompressed."""
    if (content := _in_memory(source)) is not None and (not as_utf8 or _is_utf8(source)):
        return content
    pieces, size, limit = [], 0, source.record_limit
    for piece in _utf8_chunks(source) if as_utf8 else chunks(source):
        pieces.append(piece)
        size += len(piece)
        if max(size, source.end) > limit:
            raise source.too_large("the file")
    return b"".join(pieces)


def _utf8_chunks(source: FileSource) -> Iterator[bytes]:
    return _as_utf8(source, chunks(source))


def _as_utf8(source: FileSource, data: Iterator[bytes]) -> Iterator[bytes]:
    return data if _is_utf8(source) else _transcoded(source, data)


def chunks(source: FileSource) -> Iterator[bytes]:
    """The bytes of the lines that start in the source's range, decompressed."""
    if (content := _in_memory(source)) is not None:
        return iter([content])
    if compression := compression_of(source.name):
        from mapmill_worker.formats.compression import decompressed

        return decompressed(source, compression)
    start = _line_start(source.file, source.start, source.end)
    if start >= source.end:
        return iter(())
    # Past the limit on a record, the line's end is of no interest.
    return _read(
        source.file, start, _line_start(source.file, source.end, source.end + source.record_limit + 1)
    )


def count_line_ends(data: bytes) -> int:
    if b"\r" in data:
        return data.count(b"\n") + data.count(b"\r") - data.count(b"\r\n")
    return data.count(b"\n")


def lines_before(source: FileSource) -> int:
    """How many lines precede the range. This reads them all, so it is only for after a failure."""
    if source.start == 0:
        return 0
    end = _line_start(source.file, source.start)
    return _line_ends_within(_read(source.file, 0, end), end)


def _line_ends_within(data: Iterator[bytes], size: int) -> int:
    """Count the line ends in the first `size` bytes, chunk by chunk, since a line may be huge."""
    count, last = 0, b""
    while size > 0 and (chunk := next(data, None)) is not None:
        count += count_line_ends(chunk[:size]) - (last == b"\r" and chunk.startswith(b"\n"))
        size, last = size - len(chunk), chunk[-1:] or last
    return count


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
        if (b"\n" in data or b"\r" in data) and (found := _LINE_END.search(data)):
            cut_pair = found.end() == len(data) and data.endswith(b"\r") and file.read(1) == b"\n"
            return position + found.end() + cut_pair
        position += len(data)
    return position


def _in_memory(source: FileSource) -> bytes | None:
    """The bytes of a small file that is wanted whole, and is not compressed."""
    file = source.file
    if type(file) is not io.BytesIO or source.start or compression_of(source.name):
        return None
    content = file.getvalue()
    return content if len(content) == source.end <= BATCH_BYTES else None


def _is_utf8(source: FileSource) -> bool:
    encoding = source.format.encoding
    return (
        encoding in ("utf-8", "")
        or source.format.text.binary
        or codecs.lookup(encoding).name.startswith("utf-8")
    )


def _transcoded(source: FileSource, data: Iterator[bytes]) -> Iterator[bytes]:
    try:
        for text in codecs.iterdecode(data, source.format.encoding, _MARK_BAD_BYTES):
            yield text.encode(errors="surrogatepass")
    except UnicodeError as error:
        problem = f"{source.undecodable()} ({error})"
        if "BOM" in str(error):
            name = codecs.lookup(source.format.encoding).name
            problem = f'the file has no byte order mark; pass encoding="{name}-le" or encoding="{name}-be"'
        raise source.error(problem, line=1) from None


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
