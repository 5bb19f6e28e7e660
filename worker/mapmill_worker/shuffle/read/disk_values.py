"""A key's values when there are too many for a list."""

import heapq
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, starmap
from typing import Any, NoReturn

import pyarrow as pa

from mapmill_common.blocks.rows import from_batch, object_weight, windows
from mapmill_common.encoding import columns
from mapmill_common.encoding.gather import gather
from mapmill_worker.shuffle.read.value_changes import Loans
from mapmill_worker.shuffle.sort.groups import LARGE_GROUP_BYTES
from mapmill_worker.shuffle.sort.merge import FAN_IN
from mapmill_worker.spill import Span, Spill, SpillSpace

_PAGE_ROWS = 1024


class DiskValues(Sequence[Any]):
    """A read-only sequence that can be read many times. `value_changes.py` covers changes to its items."""

    def __init__(self, spill: Spill, span: Span) -> None:
        self._spill = spill
        self._start, self._end = span
        self._page: tuple[int, list[Any]] = (0, [])
        self._loans = Loans(len(self))

    def __len__(self) -> int:
        return self._end - self._start

    def __iter__(self) -> Iterator[Any]:
        return self._between(0, len(self))

    def __getitem__(self, where: Any) -> Any:
        if isinstance(where, slice):
            rows = range(len(self))[where]
            if rows.step == 1:
                return list(self._between(rows.start, rows.stop))
            return [self[row] for row in rows]
        row = range(len(self))[operator.index(where)]
        if not 0 <= row - self._page[0] < len(self._page[1]):
            self._page = self._page_around(row)
        return self._page[1][row - self._page[0]]

    def __getattr__(self, name: str) -> NoReturn:
        advice = "; they are on disk, so use sort_values=, or list(values) if they fit in memory"
        raise AttributeError(f"this key's values have no {name!r}{advice if hasattr(list, name) else ''}")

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
            copies = [run._copies() for run in runs]
            merges = (heapq.merge(*copies[i : i + FAN_IN], key=key) for i in range(0, len(runs), FAN_IN))
            runs = [_stored(merge, spill) for merge in merges]
        return runs[0]

    def _page_around(self, row: int) -> tuple[int, list[Any]]:
        """The start and values of the row's page. A page stays within one block, which bounds its size."""
        block_start, block_end = (at - self._start for at in self._spill.block_around(self._start + row))
        start = row - (row - block_start) % _PAGE_ROWS
        return start, self[start : min(start + _PAGE_ROWS, block_end)]

    def _between(self, start: int, end: int) -> Iterator[Any]:
        return chain.from_iterable(starmap(self._loans.lend, self._pages(start, end)))

    def _copies(self) -> Iterator[Any]:
        """The values without loans, for the engine, which reads them only once."""
        return chain.from_iterable(columns.to_python(page) for _, page in self._pages(0, len(self)))

    def _pages(self, start: int, end: int) -> Iterator[tuple[int, pa.Array]]:
        for piece in self._spill.read(self._start + start, self._start + end):
            for row in range(0, len(piece), _PAGE_ROWS):
                yield start + row, piece["value"][row : row + _PAGE_ROWS]
            start += len(piece)


def _stored(values: Iterable[Any], spill: Spill) -> DiskValues:
    return DiskValues(spill, spill.write(map(from_batch, gather((None, value) for value in values))))
