"""A key's bucket, from its value alone, whatever form its column has."""

import numpy as np
import pyarrow as pa
from xxhash import xxh3_64_intdigest

from mapmill_common.blocks.rows import Rows, has_codes
from mapmill_common.encoding import sort_keys
from mapmill_common.encoding.buffers import INT, Numbers, to_numpy, to_offsets
from mapmill_worker.shuffle.sort.in_memory import word_reader

_ODD = np.uint64(0x9E3779B97F4A7C15)
# Past this length, one call for each key is quicker than one pass for each eight bytes.
_LONG_BYTES = 48


def buckets_of(rows: Rows, count: int) -> Numbers:
    if has_codes(rows):
        hashes = _hash_codes(rows["code"])
    elif rows["key"].type == INT:
        hashes = _hash_codes(sort_keys.float_codes(to_numpy(rows["key"])))
    else:
        data, offsets = to_offsets(sort_keys.escaped(rows["key"]))
        hashes = _hash(data, offsets[:-1], np.diff(offsets))
    return (((hashes >> np.uint64(32)) * np.uint64(count)) >> np.uint64(32)).view(np.int64)


def _hash_codes(codes: pa.Array) -> Numbers:
    """Hash only what a plain column has too: text without its tag and end, or a number's nearest float."""
    data, offsets = to_offsets(codes)
    starts = offsets[:-1]
    sizes = np.where(data[starts] == sort_keys.NUMBER[0], 8, np.maximum(np.diff(offsets) - 2, 0))
    return _hash(data, starts + 1, sizes)


def _hash(data: Numbers, starts: Numbers, sizes: Numbers) -> Numbers:
    word = word_reader(data)
    hashes = _mix(word(starts, sizes) + sizes.view(np.uint64))
    rows = np.flatnonzero((sizes > 8) & (sizes <= _LONG_BYTES))
    done = 8
    while len(rows):
        hashes[rows] = _mix(hashes[rows] ^ word(starts[rows] + done, sizes[rows] - done))
        done += 8
        rows = rows[sizes[rows] > done]
    if len(rows := np.flatnonzero(sizes > _LONG_BYTES)):
        view = data.data
        spans = zip(starts[rows].tolist(), (starts + sizes)[rows].tolist(), strict=True)
        hashes[rows] = np.fromiter((xxh3_64_intdigest(view[start:end]) for start, end in spans), np.uint64)
    return hashes


def _mix(words: Numbers) -> Numbers:
    for _ in range(2):
        words ^= words >> np.uint64(32)
        words *= _ODD
    return words
