"""Stable sorting of one column.

numpy sorts plain 64-bit integers many times faster than anything sorts indices or text. So each key's
leading bits and its position are packed into one integer, and only keys that then tie are compared in full.
"""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mapmill_common.records.buffers import INT, Numbers, from_numpy, to_numpy, to_offsets
from mapmill_common.records.rows import Rows, compared, take

_FEW_ROWS = 256
_LEADING_BYTES = np.array([2**64 - 2 ** (64 - 8 * size) for size in range(9)], np.uint64)


def sort_rows(rows: Rows) -> Rows:
    return take(rows, sort_order(compared(rows)))


def sort_order(keys: pa.Array) -> Numbers:
    if len(keys) <= _FEW_ROWS:
        return to_numpy(pc.sort_indices(keys))
    if keys.type == INT:
        return integer_order(to_numpy(keys))
    order, tied = _order_by_start(keys)
    if len(tied):
        rows = np.sort(order[tied])
        encoded = keys.take(from_numpy(rows)).dictionary_encode()
        ranks = np.empty(len(encoded.dictionary), np.int64)
        ranks[to_numpy(pc.sort_indices(encoded.dictionary))] = np.arange(len(ranks))
        order[tied] = rows[integer_order(ranks[to_numpy(encoded.indices)])]
    return order


def integer_order(numbers: Numbers) -> Numbers:
    bits = len(numbers).bit_length()
    least = int(numbers.min())
    if (int(numbers.max()) - least).bit_length() + bits > 63:
        return np.argsort(numbers, kind="stable")
    packed: Numbers = (numbers - least) << bits
    packed |= np.arange(len(numbers))
    packed.sort()
    packed &= (1 << bits) - 1
    return packed


def group_starts(keys: pa.Array) -> Numbers:
    """Where each run of equal keys begins."""
    changes = to_numpy(pc.not_equal(keys[1:], keys[:-1]).cast(pa.int8()))
    return np.concatenate([[0], np.flatnonzero(changes) + 1])


def word_reader(data: Numbers) -> Callable[[Numbers, Numbers], Numbers]:
    """(starts, sizes) -> up to eight bytes from each start, as big-endian integers padded with zeros."""
    padded = np.concatenate([data, np.zeros(8, np.uint8)])
    words: Numbers = np.ndarray(len(data) + 1, ">u8", padded, strides=(1,))
    # Without astype, numpy reuses a large temporary for the result, which then stays big-endian.
    return lambda starts, sizes: words[starts].astype(np.uint64) & _LEADING_BYTES[np.minimum(sizes, 8)]


def _order_by_start(keys: pa.Array) -> tuple[Numbers, Numbers]:
    """The order by leading bits, and the places in it where neighbours tie."""
    data, offsets = to_offsets(keys)
    packed = word_reader(data)(offsets[:-1], np.diff(offsets))
    position_bits = np.uint64((1 << len(keys).bit_length()) - 1)
    packed &= ~position_bits
    packed |= np.arange(len(keys), dtype=np.uint64)
    packed.sort()
    ties = np.zeros(len(keys) + 1, bool)
    ties[1:-1] = (packed[1:] ^ packed[:-1]) <= position_bits
    packed &= position_bits
    return packed.view(np.int64), np.flatnonzero(ties[1:] | ties[:-1])
