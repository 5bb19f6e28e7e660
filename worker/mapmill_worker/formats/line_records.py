"""The reading that text and JSON lines share: at most one record on each line."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mapmill_common.encoding.batch import BATCH_ROWS, Column
from mapmill_worker.formats.file_range import FileSource
from mapmill_worker.formats.lines import check_start, line_blocks, lines_before
from mapmill_worker.formats.readers import Reader


class Gap(NamedTuple):
    """A line that gave no record. With no `problem`, the line was blank."""

    position: int
    """The line's index in its block."""
    problem: str = ""
    text: str = ""


class LineReader(Reader):
    @abstractmethod
    def parse(self, source: FileSource, block: bytes) -> tuple[Column, Sequence[Gap]]:
        """The block's records, and the lines that gave none."""

    def is_doubtful(self, records: Column, gaps: Sequence[Gap]) -> bool:
        """Whether a block gives reason to think that the whole file is of another kind."""
        return bool(gaps) and any(gap.problem for gap in gaps)

    def check_file(self, source: FileSource) -> None:
        """Raise if the file is of another kind. Every task checks, as any may be the first to fail."""
        if source.start:
            check_start(source)

    def read(self, source: FileSource) -> Iterator[Column]:
        lines = 0
        first_line = 0
        is_checked = False
        for block in line_blocks(source):
            records, gaps = self.parse(source, block)
            if not is_checked and self.is_doubtful(records, gaps):
                self.check_file(source)
                is_checked = True
            for gap in gaps:
                if gap.problem:
                    first_line = first_line or lines_before(source) + 1
                    source.reject(gap.problem, first_line + lines + gap.position, gap.text)
            lines += len(records) + len(gaps)
            if len(records) > BATCH_ROWS:
                yield from (records[at : at + BATCH_ROWS] for at in range(0, len(records), BATCH_ROWS))
            elif len(records):
                yield records

    def record_lines(self, source: FileSource) -> Iterator[int]:
        first_line = lines_before(source) + 1
        for block in line_blocks(source):
            records, gaps = self.parse(source, block)
            lines = range(first_line, first_line + len(records) + len(gaps))
            empty = {lines[gap.position] for gap in gaps}
            yield from (line for line in lines if line not in empty) if empty else lines
            first_line = lines.stop
