"""Cut sorted rows into pieces that each hold whole groups. A group is all the rows of one key."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from mapmill_common.blocks.rows import Rows, compared, concat, object_weight, slices, unbundled, value_bounds
from mapmill_common.encoding.buffers import Numbers, from_numpy
from mapmill_worker.shuffle.sort.in_memory import group_starts
from mapmill_worker.spill import Spill, SpillSpace

# Rows become Python objects a slice at a time.
SLICE_BYTES = 2 << 20
LARGE_GROUP_BYTES = 16 << 20


class Groups(NamedTuple):
    """Whole groups, and the row at which each starts."""

    rows: Rows
    starts: Numbers

    def keys(self) -> pa.Array:
        return self.rows["key"].take(from_numpy(self.starts))

    def key_of(self, group: int) -> pa.Array:
        return self.rows["key"].slice(self.starts[group], 1)

    def bounds(self) -> Numbers:
        """Where each group starts among all the values, and where the last one ends."""
        return value_bounds(self.rows, np.append(self.starts, len(self.rows)))

    def sizes(self) -> Numbers:
        return np.diff(self.bounds())


class LargeGroup(NamedTuple):
    """One key's rows, too many for memory."""

    first: Rows
    spill: Spill

    def key_of(self, group: int) -> pa.Array:
        return self.first["key"]

    def sizes(self) -> Numbers:
        return np.array([self.spill.rows])


class _OpenGroup:
    """The rows of the latest key, which may continue in the next slice. They spill when they grow large."""

    def __init__(self, rows: Rows, space: SpillSpace) -> None:
        self.first = rows[:1]
        self._space = space
        self._pieces: list[Rows] = []
        self._bytes = 0
        self._spill: Spill | None = None
        self.add(rows)

    def add(self, rows: Rows) -> None:
        self._pieces.append(rows)
        self._bytes += object_weight(rows)
        if self._bytes > LARGE_GROUP_BYTES:
            self._spill = self._spill or Spill(self._space)
            self._spill.write(map(unbundled, self._pieces))
            self._pieces.clear()

    def closed(self) -> Groups | LargeGroup:
        if self._spill:
            return LargeGroup(self.first, self._spill)
        return Groups(concat(self._pieces), np.zeros(1, np.int64))


def whole_groups(pieces: Iterable[Rows], space: SpillSpace) -> Iterator[Groups | LargeGroup]:
    cuts = (cut for piece in pieces for cut in slices(piece, SLICE_BYTES, object_weight))
    group: _OpenGroup | None = None
    following = next(cuts, None)
    while (rows := following) is not None:
        following = next(cuts, None)
        goes_on = following is not None and compared(following)[0] == compared(rows)[-1]
        starts = group_starts(compared(rows))
        if group:
            end = int(starts[1]) if len(starts) > 1 else len(rows)
            group.add(rows[:end])
            if end == len(rows) and goes_on:
                continue
            yield group.closed()
            group, rows, starts = None, rows[end:], starts[1:] - end
        if goes_on:
            group, rows, starts = _OpenGroup(rows[starts[-1] :], space), rows[: starts[-1]], starts[:-1]
        if len(starts):
            yield Groups(rows, starts)
