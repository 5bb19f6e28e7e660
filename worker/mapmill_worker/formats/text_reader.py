"""Lines of text, lines of bytes, and whole files."""

import codecs
from collections.abc import Iterator, Sequence

import numpy as np

from mapmill_common.records.batch import BATCH_BYTES, Column
from mapmill_common.records.buffers import from_offsets, to_offsets
from mapmill_worker.formats.line_records import Gap, LineReader
from mapmill_worker.formats.lines import chunks, count_line_ends, utf8_chunks
from mapmill_worker.formats.not_text import problem_at_start, problem_by_ending
from mapmill_worker.formats.source import Source


def split_lines(text: str) -> list[str]:
    # `str.splitlines` would also cut at form feeds and the like.
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    lines = text.split("\n")
    if not lines[-1]:
        lines.pop()
    return lines


def ended_lines(block: bytes) -> Column:
    """Lines of bytes that each keep one LF, which usually needs no copy."""
    if b"\r" in block:
        block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if not block.endswith(b"\n"):
        block += b"\n"
    ends = np.flatnonzero(np.frombuffer(block, np.uint8) == ord("\n"))
    return from_offsets(block, np.concatenate([[0], ends + 1]))


def byte_lines(block: bytes) -> Column:
    data, offsets = to_offsets(ended_lines(block))
    return from_offsets(data.tobytes().translate(None, b"\n"), offsets - np.arange(len(offsets)))


class TextReader(LineReader):
    def parse(self, source: Source, block: bytes) -> tuple[Column, Sequence[Gap]]:
        if source.format.text.binary:
            return byte_lines(block), ()
        try:
            return split_lines(block.decode()), ()
        except UnicodeDecodeError:
            pass
        lines, gaps = [], []
        for position, line in enumerate(block.splitlines()):
            try:
                lines.append(line.decode())
            except UnicodeDecodeError:
                gaps.append(Gap(position, source.undecodable(), line.decode(errors="replace")))
        return lines, gaps


class WholeFileReader:
    def read(self, source: Source) -> Iterator[Column]:
        if not source.format.encoding:
            yield [_whole(source, chunks(source))]
            return
        content = _whole(source, utf8_chunks(source)).removeprefix(codecs.BOM_UTF8)
        if problem := problem_by_ending(source) or problem_at_start(source, content):
            source.reject(problem, 0, "")
            return
        try:
            text = content.decode()
        except UnicodeDecodeError as error:
            source.reject(source.undecodable(), count_line_ends(content[: error.start]) + 1, "")
        else:
            del content
            yield [text]

    def record_lines(self, source: Source) -> Iterator[int]:
        return iter(())


def _whole(source: Source, data: Iterator[bytes]) -> bytes:
    pieces, size = [], 0
    for piece in data:
        pieces.append(piece)
        size += len(piece)
        # No limit is lower than a batch, and most files are, so they are spared looking it up.
        if size >= BATCH_BYTES and max(size, source.end) > source.record_limit:
            raise source.too_large("the file")
    return b"".join(pieces)


TEXT = TextReader()
WHOLE = WholeFileReader()
