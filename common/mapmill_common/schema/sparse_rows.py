"""Batches cut by the cells that they take in a table, which for sparse rows is far more than their bytes."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from mapmill_common.encoding.batch import WIDEST_STRUCT, Batch, Column
from mapmill_common.encoding.buffers import Numbers
from mapmill_common.encoding.columns import to_python
from mapmill_common.encoding.nested_arrays import leaves_of
from mapmill_common.encoding.tags import any_needs_python_decoding
from mapmill_common.schema.infer import Shape

PIECE_CELLS = 1 << 21


def in_pieces(batches: Iterable[Batch], row: Shape) -> Iterator[Batch]:
    """The fields of `row` are the table's columns."""
    width, item_width = row.width(), _widest_item(row)
    for batch in batches:
        starts = list(range(0, len(batch), max(1, PIECE_CELLS // width)))
        if item_width > WIDEST_STRUCT:
            ends = (width + item_width * _item_counts(batch.values)).cumsum()
            starts = np.flatnonzero(np.diff(ends // PIECE_CELLS, prepend=-1)).tolist()
        if len(starts) == 1:
            yield batch
        else:
            yield from (batch.cut(start, end) for start, end in pairwise([*starts, len(batch)]))


def _widest_item(shape: Shape) -> int:
    """The most cells that one item of any list in the shape takes."""
    if shape.items:
        return shape.items.width()
    return max(map(_widest_item, [*shape.fields.values(), *shape.positions]), default=0)


def _item_counts(values: Column) -> Numbers:
    """For each value, about how many items of its lists have fields."""
    if isinstance(values, list) or any_needs_python_decoding(values.type):
        return np.array(list(map(_dict_count, to_python(values))), np.int64)
    return np.full(len(values), max(map(len, leaves_of(values))) // max(1, len(values)))


def _dict_count(value: Any) -> int:
    if isinstance(value, Mapping):
        return 1 + sum(map(_dict_count, value.values()))
    return sum(map(_dict_count, value)) if isinstance(value, list | tuple) else 0
