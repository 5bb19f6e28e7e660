"""Lines of text, lines of bytes, and whole files."""

import codecs
from collections.abc import Iterator, Sequence

import numpy as np

from mapmill_common.encoding.batch import Column
from mapmill_common.encoding.buffers import from_offsets, to_offsets
from mapmill_worker.formats.file_range import FileSource
from mapmill_worker.formats.line_records import Gap, LineReader
from mapmill_worker.formats.lines import count_line_ends, whole_content
from mapmill_worker.formats.not_text import why_not_text
from mapmill_worker.formats.readers import Reader


def split_lines(text: str) -> list[str]:
    # `str.splitlines` would also cut at form feeds and the like.
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    lines = text.split("\n")
    if not lines[-1]:
        lines.pop()
    return lines


def ended_lines(block: bytes) -> Column:
    """The block's lines as bytes that each end in one LF. This usually needs no copy."""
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
    def parse(self, source: FileSource, block: bytes) -> tuple[Column, Sequence[Gap]]:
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


class WholeFileReader(Reader):
    def read(self, source: FileSource) -> Iterator[Column]:
        if not source.format.encoding:
            yield [whole_content(source, as_utf8=False)]
            return
        content = whole_content(source, as_utf8=True).removeprefix(codecs.BOM_UTF8)
        if problem := why_not_text(source, content):
            source.reject(problem, 0, "")
            return
        try:
            text = content.decode()
        except UnicodeDecodeError as error:
            source.reject(source.undecodable(), count_line_ends(content[: error.start]) + 1, "")
        else:
            del content
            yield [text]
