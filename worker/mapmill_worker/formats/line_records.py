"""The walk that text and JSON lines share: at most one record on each line."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from mapmill_common.records.batch import BATCH_ROWS, Column
from mapmill_worker.formats.lines import line_blocks, lines_before
from mapmill_worker.formats.source import Source


class Gap(NamedTuple):
    """A line that gave no record. Unless there is a problem, it was blank."""

    position: int
    """In its block, from 0."""
    problem: str = ""
    text: str = ""


class LineReader:
    def __init__(self, parse: Callable[[Source, bytes], tuple[Column, Sequence[Gap]]]) -> None:
        self._parse = parse

    def read(self, source: Source) -> Iterator[Column]:
        lines = 0
        first_line = 0
        for block in line_blocks(source):
            records, gaps = self._parse(source, block)
            for gap in gaps:
                if gap.problem:
                    first_line = first_line or lines_before(source) + 1
                    source.reject(gap.problem, first_line + lines + gap.position, gap.text)
            lines += len(records) + len(gaps)
            if len(records) > BATCH_ROWS:
                yield from (records[at : at + BATCH_ROWS] for at in range(0, len(records), BATCH_ROWS))
            elif len(records):
                yield records

    def record_lines(self, source: Source) -> Iterator[int]:
        first_line = lines_before(source) + 1
        for block in line_blocks(source):
            records, gaps = self._parse(source, block)
            lines = range(first_line, first_line + len(records) + len(gaps))
            empty = {lines[gap.position] for gap in gaps}
            yield from (line for line in lines if line not in empty) if empty else lines
            first_line = lines.stop
