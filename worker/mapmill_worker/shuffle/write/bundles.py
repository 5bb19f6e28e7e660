"""Where keys repeat, a key's values travel together, in a column `bundle` of lists in place of `value`.

Hashing, sorting and merging then cost time for each bundle and not for each value. Nothing is combined.
"""

import numpy as np
import pyarrow as pa

from mapmill_common.blocks.row_sizes import bytes_between, item_bytes
from mapmill_common.blocks.rows import Rows, compared, take, weight, with_bundles
from mapmill_common.encoding.buffers import INT, from_numpy, to_numpy
from mapmill_worker.shuffle.sort.in_memory import integer_order, seem_to_repeat

# A merge holds a row of every run, so a key with very many values gets several bundles.
_BUNDLE_BYTES = 64 << 10


def bundled(rows: Rows) -> Rows:
    """Bundle each key's values, if that would at least halve the number of rows."""
    if not seem_to_repeat(compared(rows)):
        return rows
    groups = to_numpy(compared(rows).dictionary_encode().indices).astype(np.int64)
    sizes = np.bincount(groups)
    most = _BUNDLE_BYTES * len(rows) // weight(rows)
    if 2 * len(sizes) > len(rows) or most < 2:
        return rows
    order = integer_order(groups)
    is_bound = np.zeros(len(rows) + 1, bool)
    is_bound[sizes.cumsum()] = is_bound[::most] = True
    values = _narrowed(rows["value"]).take(from_numpy(order))
    if bytes_between([values], np.flatnonzero(is_bound)).max() > 2 * _BUNDLE_BYTES:
        is_bound[1:-1] |= np.diff(item_bytes(values).cumsum() // _BUNDLE_BYTES) > 0
    bounds = np.flatnonzero(is_bound)
    keys = take(rows.drop_columns("value"), order[bounds[:-1]])
    return with_bundles(keys, values, bounds)


def _narrowed(values: pa.Array) -> pa.Array:
    """Store integers in the narrowest type that fits, since they are most of a bundled shuffle's bytes."""
    if values.type == INT and not values.null_count:
        numbers = to_numpy(values)
        largest = max(int(numbers.max()), -int(numbers.min()))
        for narrow in (np.int8, np.int16, np.int32):
            if largest <= np.iinfo(narrow).max:
                return from_numpy(numbers.astype(narrow))
    return values
