"""A key's values when there are too many for a list."""

import heapq
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

from mapmill_common.records import columns
from mapmill_common.records.gather import gather
from mapmill_common.records.rows import from_batch, object_weight, windows
from mapmill_worker.shuffle.groups import LARGE_GROUP_BYTES
from mapmill_worker.shuffle.merging import FAN_IN
from mapmill_worker.shuffle.spill import Span, Spill, SpillSpace

_PAGE_ROWS = 1024


class DiskValues(Sequence[Any]):
    """Read-only; it can be measured, indexed and walked any number of times."""

    def __init__(self, spill: Spill, span: Span) -> None:
        self._spill = spill
        self._start, self._end = span
        self._page: tuple[int, list[Any]] = (-1, [])

    def __len__(self) -> int:
        return self._end - self._start

    def __iter__(self) -> Iterator[Any]:
        return self._between(0, len(self))

    def __getitem__(self, where: Any) -> Any:
        if isinstance(where, slice):
            rows = range(len(self))[where]
            return (
                list(self._between(rows.start, rows.stop)) if rows.step == 1 else [self[row] for row in rows]
            )
        page, offset = divmod(range(len(self))[operator.index(where)], _PAGE_ROWS)
        if self._page[0] != page:
            self._page = page, self[page * _PAGE_ROWS : (page + 1) * _PAGE_ROWS]
        return self._page[1][offset]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, list | DiskValues):
            return NotImplemented
        return len(self) == len(other) and all(map(operator.eq, self, other))

    def __reduce__(self) -> Any:
        """A reducer that returns its values gives a list, as it does for a small key."""
        return list, (), None, iter(self)

    def __repr__(self) -> str:
        return f"<{len(self):,} values on disk>"

    def sorted(self, key: Callable[[Any], Any] | None, space: SpillSpace) -> "DiskValues":
        spill = Spill(space)
        pieces = (rows.select(["value"]) for rows in self._spill.read(self._start, self._end))
        parts = windows(pieces, LARGE_GROUP_BYTES // 2, keyed=False, weigh=object_weight)
        runs = [_stored(sorted(columns.to_python(part["value"]), key=key), spill) for part in parts]
        while len(runs) > 1:
            spill = Spill(space)
            merges = (heapq.merge(*runs[i : i + FAN_IN], key=key) for i in range(0, len(runs), FAN_IN))
            runs = [_stored(merge, spill) for merge in merges]
        return runs[0]

    def _between(self, start: int, end: int) -> Iterator[Any]:
        pieces = self._spill.read(self._start + start, self._start + end)
        pages = (
            piece["value"][row : row + _PAGE_ROWS]
            for piece in pieces
            for row in range(0, len(piece), _PAGE_ROWS)
        )
        return chain.from_iterable(map(columns.to_python, pages))


def _stored(values: Iterable[Any], spill: Spill) -> DiskValues:
    return DiskValues(spill, spill.write(map(from_batch, gather((None, value) for value in values))))
