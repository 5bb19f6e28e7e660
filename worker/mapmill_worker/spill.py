"""Rows set aside for later: in memory while the budget allows, and on disk past that."""

import os
import tempfile
import weakref
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from mapmill_common.blocks.files import BlockReader, BlockWriter
from mapmill_common.blocks.rows import Rows

Span = tuple[int, int]
"""Rows from a start up to an end."""

# Memory reserved for the interpreter, the libraries and the fixed-size windows.
_BASE_BYTES = 256 << 20
# The spills that can share the budget: a merge, its next pass, a large group and that group's sorted copy.
_SPILLS_AT_ONCE = 4


@dataclass
class SpillSpace:
    folder: str
    memory_bytes: int
    bytes_on_disk: int = 0


class Spill:
    """Any number of runs in one anonymous temporary file, which is deleted with this object."""

    def __init__(self, space: SpillSpace) -> None:
        self._space = space
        self._memory_bytes = max(1, (space.memory_bytes - _BASE_BYTES) // _SPILLS_AT_ONCE)
        self._counted_bytes = 0
        file = self._file = tempfile.SpooledTemporaryFile(self._memory_bytes, dir=space.folder)  # noqa: SIM115
        weakref.finalize(self, file.close)

        def read(start: int, size: int) -> bytes:
            file.seek(start)
            return file.read(size)

        self._writer = BlockWriter(file)
        self._reader = BlockReader(read, "spill", self._writer.index)

    @property
    def rows(self) -> int:
        return self._writer.rows

    def write(self, pieces: Iterable[Rows]) -> Span:
        start = self.rows
        for piece in pieces:
            self._file.seek(0, os.SEEK_END)
            self._writer.write(piece)
        if self._writer.file_bytes > self._memory_bytes:
            self._space.bytes_on_disk += self._writer.file_bytes - self._counted_bytes
            self._counted_bytes = self._writer.file_bytes
        return start, self.rows

    def block_around(self, row: int) -> Span:
        ends = self._writer.index.row_ends
        block = bisect_right(ends, row)
        return ends[block - 1] if block else 0, ends[block]

    def read(self, start: int, end: int) -> Iterator[Rows]:
        """Reads one block at a time, since a merge reads many runs side by side."""
        yield from self._reader.rows(start, end, read_bytes=0)
