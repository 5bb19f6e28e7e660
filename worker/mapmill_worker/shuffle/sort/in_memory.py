"""Stable sorting of one column.

numpy sorts plain 64-bit integers many times faster than anything sorts indices or text. So each key's
leading bits and its position are packed into one integer, and keys that then tie go round again.
"""

from collections.abc import Callable
from math import isqrt

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mapmill_common.blocks.rows import Rows, compared, take
from mapmill_common.encoding.buffers import INT, Numbers, from_numpy, to_numpy, to_offsets

_FEW_ROWS = 256
_ROUNDS = 16
_LEADING_BYTES = np.array([2**64 - 2 ** (64 - 8 * size) for size in range(9)], np.uint64)


def sort_rows(rows: Rows) -> Rows:
    return take(rows, sort_order(compared(rows)))


def sort_order(keys: pa.Array) -> Numbers:
    if len(keys) <= _FEW_ROWS:
        return to_numpy(pc.sort_indices(keys))
    if keys.type == INT:
        return integer_order(to_numpy(keys))
    if not seem_to_repeat(keys):
        return _text_order(keys)
    encoded = keys.dictionary_encode()
    ranks = np.empty(len(encoded.dictionary), np.int64)
    ranks[_text_order(encoded.dictionary)] = np.arange(len(ranks))
    return integer_order(ranks[to_numpy(encoded.indices)])


def seem_to_repeat(keys: pa.Array) -> bool:
    """Whether each key occurs about three times or more, judging by the repeats in a sample."""
    if len(keys) <= _FEW_ROWS:
        return False
    # Scattered, since evenly spaced rows would miss repeats that stand together.
    scattered = np.arange(4 * isqrt(len(keys)), dtype=np.uint64) ** 3 * 0x9E3779B97F4A7C15 >> 32
    sample = from_numpy(scattered % len(keys)).unique()
    return len(sample) - len(keys.take(sample).unique()) >= min(16, len(sample) // 2)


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


def _text_order(keys: pa.Array) -> Numbers:
    """Each round sorts the keys that still tie by their run of ties, next few bytes and position."""
    data, offsets = to_offsets(keys)
    word = word_reader(data)
    order = np.arange(len(keys))
    places, rows, runs, done = order.copy(), order.copy(), np.zeros(len(keys), np.uint64), 0
    starts, sizes = offsets[:-1], np.diff(offsets)
    for _ in range(_ROUNDS):
        place_bits = len(rows).bit_length()
        width = (64 - place_bits - int(runs[-1]).bit_length()) // 8
        packed = word(starts + np.minimum(sizes, done), np.maximum(sizes - done, 0)) >> (64 - 8 * width)
        packed = (runs << 8 * width | packed) << place_bits | np.arange(len(rows), dtype=np.uint64)
        packed.sort()
        moved = (packed & (1 << place_bits) - 1).view(np.int64)
        order[places] = rows = rows[moved]
        packed >>= place_bits
        ties = np.zeros(len(rows) + 1, bool)
        ties[1:-1] = packed[1:] == packed[:-1]
        tied = np.flatnonzero(ties[1:] | ties[:-1])
        if not len(tied):
            return order
        places, rows, runs = places[tied], rows[tied], (~ties[tied]).cumsum(dtype=np.uint64)
        starts, sizes, done = starts[moved[tied]], sizes[moved[tied]], done + width
        if done >= sizes.max():  # keys that still tie are equal, or differ only in trailing zero bytes
            order[places] = rows[integer_order(runs.view(np.int64) * (done + 1) + sizes)]
            return order
        if len(rows) <= _FEW_ROWS:
            break
    rest = pa.table([from_numpy(runs), keys.take(from_numpy(rows))], ["run", "key"])
    order[places] = rows[to_numpy(pc.sort_indices(rest, [("run", "ascending"), ("key", "ascending")]))]
    return order
