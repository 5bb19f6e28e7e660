"""A join of two shuffles.

Both sides are sorted together, right side first, with `value` for the left and `right` for the right and
nulls in the other. A missing side is then simply read from a row of the side that is there.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import numpy as np
import pyarrow as pa

from mapmill_common.blocks.row_sizes import item_bytes
from mapmill_common.blocks.rows import Rows, concat, windows, with_columns
from mapmill_common.encoding.batch import BATCH_ROWS, Batch
from mapmill_common.encoding.buffers import Numbers, from_numpy, to_numpy
from mapmill_common.encoding.columns import tuple_column
from mapmill_common.proto.job_pb2 import Join
from mapmill_worker.attempt import Attempt
from mapmill_worker.shuffle.sort.groups import SLICE_BYTES, Groups, LargeGroup, whole_groups
from mapmill_worker.shuffle.sort.merge import WINDOW_BYTES, sorted_rows

_BATCH_BYTES = 4 * SLICE_BYTES
_SIDES = ("key", "value", "right")


def join(left: Iterable[Rows], right: Iterable[Rows], how: int, attempt: Attempt) -> Iterator[Batch]:
    both = chain((_sided(rows, True) for rows in right), (_sided(rows, False) for rows in left))
    for groups in whole_groups(sorted_rows(windows(both, WINDOW_BYTES), attempt.space), attempt.space):
        attempt.note_heaviest_key(groups.sizes(), groups.key_of)
        yield from _join_large(groups, how) if isinstance(groups, LargeGroup) else _combinations(groups, how)


def _sided(rows: Rows, is_right: bool) -> Rows:
    nulls, flags = pa.nulls(len(rows)), from_numpy(np.full(len(rows), is_right, np.int8))
    left, right = (nulls, rows["value"]) if is_right else (rows["value"], nulls)
    return with_columns(rows, value=left, right=right, is_right=flags)


def _combinations(groups: Groups, how: int) -> Iterator[Batch]:
    rows, starts = groups
    rights = np.add.reduceat(to_numpy(rows["is_right"]), starts, dtype=np.int64)
    lefts = groups.sizes() - rights
    first_lefts = np.where(lefts, starts + rights, starts)
    widths = rights if how == Join.INNER else np.maximum(rights, 1)
    counts = widths * (np.maximum(lefts, 1) if how == Join.OUTER else lefts)
    ends = counts.cumsum()
    # A row is repeated for each match, so a batch can be far larger than the rows that it is made from.
    sizes = [item_bytes(rows[name]) for name in _SIDES] if counts.max() > 1 else []
    for start in range(0, int(ends[-1]), BATCH_ROWS):
        end = min(start + BATCH_ROWS, int(ends[-1]))
        group = np.repeat(np.arange(len(ends)), np.diff(ends.clip(start, end), prepend=start))
        left, right = np.divmod(np.arange(start, end) - (ends - counts)[group], widths[group])
        first = first_lefts[group]
        for places in _in_parts([first, first + left, starts[group] + right], sizes):
            keys, *sides = (rows[name].take(from_numpy(at)) for name, at in zip(_SIDES, places, strict=True))
            yield Batch(keys, tuple_column(sides))


def _in_parts(places: list[Numbers], sizes: list[Numbers]) -> Iterable[Sequence[Numbers]]:
    """The places to take from each column, cut by the bytes that taking them gives."""
    if sum(size.max() for size in sizes) * len(places[0]) <= _BATCH_BYTES:
        return [places]
    ends = np.sum([size[at] for size, at in zip(sizes, places, strict=True)], axis=0).cumsum()
    cuts = np.flatnonzero(np.diff(ends // _BATCH_BYTES)) + 1
    return zip(*(np.split(at, cuts) for at in places), strict=True)


def _join_large(group: LargeGroup, how: int) -> Iterator[Batch]:
    spill = group.spill
    split = sum(int(to_numpy(rows["is_right"]).sum()) for rows in spill.read(0, spill.rows))
    key = next(spill.read(split, spill.rows), group.first)["key"]

    def joined(*pieces: Rows) -> Iterator[Batch]:
        for batch in _combinations(Groups(concat(pieces), np.zeros(1, np.int64)), how):
            yield Batch(key.take(from_numpy(np.zeros(len(batch), np.int64))), batch.values)

    def between(start: int, end: int) -> Iterator[Rows]:
        return windows(spill.read(start, end), SLICE_BYTES)

    first_right = next(between(0, split), None)
    if first_right is None or split == spill.rows:
        for rows in between(0, spill.rows):
            yield from joined(rows)
    elif len(first_right) == split:
        for left in between(split, spill.rows):
            yield from joined(first_right, left)
    else:
        for left in between(split, spill.rows):
            for row in range(len(left)):
                for right in between(0, split):
                    yield from joined(right, left[row : row + 1])
