"""A key's partition and its place in the order, by the rules of Hadoop's key-field classes."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mapmill_common.blocks.rows import Rows, make_rows, slices
from mapmill_common.encoding.batch import BATCH_BYTES
from mapmill_common.encoding.buffers import Numbers, bytes_scalar, from_offsets, to_numpy
from mapmill_common.encoding.sort_keys import inverted, key_codes
from mapmill_common.proto.streaming_pb2 import KeyPart, StreamingShuffle
from mapmill_worker.formats.cells import mask
from mapmill_worker.streaming.fields import TAB, Fields

_MULTIPLIER = 31
_INVERSE = pow(_MULTIPLIER, -1, 2**32)
_DECIMAL = r"^(?P<sign>-?)0*(?P<whole>[0-9]*)(?:\.(?P<fraction>[0-9]*[1-9]))?"


def partitions_of(rows: Rows, shuffle: StreamingShuffle, count: int) -> Numbers:
    """Java's hash, so that each line lands in the part file where Hadoop would put it."""
    if count == 1:
        return np.zeros(len(rows), np.int64)
    pieces = slices(make_rows(key=rows["key"]), BATCH_BYTES)
    hashes: Numbers = np.concatenate([_hashes(piece["key"], shuffle) for piece in pieces])
    return (hashes & 0x7FFFFFFF).astype(np.int64) % count


def _hashes(keys: pa.Array, shuffle: StreamingShuffle) -> Numbers:
    """`hash = 31 * hash + byte` over each span.

    31 has an inverse among 32-bit numbers, so one running sum of byte / 31**position serves all spans.
    """
    fields = Fields(keys, shuffle.field_separator or TAB)
    size = len(fields.data)
    powers, sums = _powers(_MULTIPLIER, size), _powers(_INVERSE, size)
    sums[1:] *= fields.data.view(np.int8).astype(np.uint32)
    np.cumsum(sums, out=sums)
    hashes = np.full(len(keys), 0 if shuffle.partition_by else 1, np.uint32)
    for part in shuffle.partition_by or [KeyPart()]:
        starts, ends = fields.span_of(part)
        hashes = hashes * powers[ends - starts] + (sums[ends] - sums[starts]) * powers[ends]
    return hashes


def _powers(base: int, highest: int) -> Numbers:
    powers = np.full(highest + 1, base, np.uint32)
    powers[0] = 1
    return np.cumprod(powers, out=powers)


def order_codes(keys: pa.Array, shuffle: StreamingShuffle) -> pa.Array:
    """Bytes that sort as the keys should."""
    fields = Fields(keys, shuffle.field_separator or TAB)
    codes = []
    for part in shuffle.order_by:
        code = (_number_codes if part.numeric else key_codes)(fields.between(*fields.span_of(part)))
        codes.append(inverted(code) if part.reverse else code)
    return _joined(*codes, key_codes(keys))


def _number_codes(texts: pa.Array) -> pa.Array:
    """Sort keys for decimals of any length: the sign, the number of digits before the point, the digits."""
    sign, whole, fraction = pc.extract_regex(texts, _DECIMAL).flatten()
    widths = _sizes(whole)
    negative = (_sizes(sign) > 0) & (widths + _sizes(fraction) > 0)
    width_codes = from_offsets(widths.astype(">u4").view(np.uint8), np.arange(len(texts) + 1) * 4)
    size = _joined(width_codes, whole, fraction, bytes_scalar(b"\0"))
    below, above = _joined(bytes_scalar(b"\1"), inverted(size)), _joined(bytes_scalar(b"\2"), size)
    return pc.if_else(mask(negative), below, above)


def _sizes(texts: pa.Array) -> Numbers:
    return to_numpy(pc.binary_length(texts))


def _joined(*parts: pa.Array | pa.Scalar) -> pa.Array:
    return pc.binary_join_element_wise(*parts, bytes_scalar(b""))
