"""A join of two shuffles.

Both sides are sorted together, right side first, with `value` for the left and `right` for the right and
nulls in the other. A missing side is then simply read from a row of the side that is there.
"""

from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np
import pyarrow as pa

from mapmill_common.proto.job_pb2 import Join
from mapmill_common.records.batch import BATCH_ROWS, Batch
from mapmill_common.records.buffers import from_numpy, to_numpy
from mapmill_common.records.columns import tuple_column
from mapmill_common.records.rows import Rows, concat, windows, with_columns
from mapmill_worker.attempt import Attempt
from mapmill_worker.shuffle.groups import SLICE_BYTES, Groups, LargeGroup, whole_groups
from mapmill_worker.shuffle.merging import WINDOW_BYTES, sorted_rows


def join(left: Iterable[Rows], right: Iterable[Rows], how: int, attempt: Attempt) -> Iterator[Batch]:
    both = chain((_sided(rows, True) for rows in right), (_sided(rows, False) for rows in left))
    for groups in whole_groups(sorted_rows(windows(both, WINDOW_BYTES), attempt.space), attempt.space):
        attempt.note_heaviest_key(groups.keys(), groups.sizes())
        yield from _join_large(groups, how) if isinstance(groups, LargeGroup) else _combinations(groups, how)


def _sided(rows: Rows, is_right: bool) -> Rows:
    values, nothing = rows["value"], pa.nulls(len(rows))
    return with_columns(
        rows,
        value=nothing if is_right else values,
        right=values if is_right else nothing,
        is_right=from_numpy(np.full(len(rows), is_right, np.int8)),
    )


def _combinations(groups: Groups, how: int) -> Iterator[Batch]:
    rows, starts = groups
    rights = np.add.reduceat(to_numpy(rows["is_right"]), starts, dtype=np.int64)
    lefts = groups.sizes() - rights
    first_lefts = np.where(lefts, starts + rights, starts)
    widths = rights if how == Join.INNER else np.maximum(rights, 1)
    counts = widths * (np.maximum(lefts, 1) if how == Join.OUTER else lefts)
    ends = counts.cumsum()
    step = _rows_per_batch(rows)
    for start in range(0, int(ends[-1]), step):
        end = min(start + step, int(ends[-1]))
        group = np.repeat(np.arange(len(ends)), np.diff(ends.clip(start, end), prepend=start))
        left, right = np.divmod(np.arange(start, end) - (ends - counts)[group], widths[group])
        first = first_lefts[group]
        sides = [
            rows["value"].take(from_numpy(first + left)),
            rows["right"].take(from_numpy(starts[group] + right)),
        ]
        yield Batch(rows["key"].take(from_numpy(first)), tuple_column(sides))


def _rows_per_batch(rows: Rows) -> int:
    """A value is repeated for each match, so the size of a side's values sets the pace, not their number."""
    sides = (rows["value"], rows["right"])
    row_bytes = sum(
        max(0, side.nbytes - 8 * side.null_count) // max(1, len(side) - side.null_count) for side in sides
    )
    return max(1, min(BATCH_ROWS, 4 * SLICE_BYTES // max(1, row_bytes)))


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
