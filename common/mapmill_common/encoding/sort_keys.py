"""Key codes: bytes that are equal when keys are, and that sort as keys do.

Codes let a shuffle hash, sort and merge keys of any types as plain bytes. A code is a one-byte tag, which
orders the kinds of key, and then the content. Every code shows where it ends, so a tuple's code is its items'
codes in a row. Text ends with a zero byte, and a zero inside it is escaped as 00 FF.

A number's content is its nearest float, with the bits arranged to sort as bytes; then whether the number is
below, at or above that float; and, only if it differs, its exact digits. So 1, 1.0, True and Decimal(1) share
one code. A column of one plain type is coded in bulk, and any other list is first split by type.
"""

import sys
from collections.abc import Callable
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import cache
from operator import itemgetter
from types import NoneType
from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mapmill_common.encoding import buffers, columns
from mapmill_common.encoding.batch import Column
from mapmill_common.encoding.buffers import BYTES, FLOAT, INT, TEXT, Numbers
from mapmill_common.encoding.mixed_types import in_groups
from mapmill_common.encoding.tags import is_tuple
from mapmill_common.errors import UsageError

NONE, NUMBER, STR, BINARY, DATE, DATETIME, INSTANT, ID, TUPLE, SET = (bytes([tag]) for tag in range(1, 11))
_END = b"\0"
_BELOW, _AT, _ABOVE = b"\0", b"\1", b"\2"
_EXACT_FLOATS = 2**53
_INVERT = bytes(range(255, -1, -1))


def key_codes(keys: Column) -> pa.Array:
    """Raises UsageError for a key that has no place in the order."""
    array = columns.native_column(keys) if isinstance(keys, list) else columns.encode(keys)
    if array is not None and len(array) and not array.null_count:
        if array.type in (TEXT, BYTES):
            return _joined(STR if array.type == TEXT else BINARY, [escaped(array)])
        if array.type == FLOAT or (array.type == INT and _fit_floats(buffers.to_numpy(array))):
            return float_codes(buffers.to_numpy(array))
        if is_tuple(array.type):
            return _joined(TUPLE, [key_codes(child) for child in array.flatten()])
    elif array is not None and 0 < array.null_count < len(array):
        codes = pa.concat_arrays([buffers.bytes_array([NONE]), key_codes(array.drop_null())])
        present = buffers.to_numpy(array.is_valid().cast(INT))
        return codes.take(buffers.from_numpy(present.cumsum() * present))
    return _mixed_codes(columns.to_python(keys))


def string_in(code: bytes, kind: pa.DataType) -> bytes | None:
    """The bytes that a column of this type would hold for the key with this code, if it could hold it."""
    tag = STR if kind == TEXT else BINARY if kind == BYTES else None
    return code[1:-1].replace(b"\0\xff", b"\0") if code[:1] == tag else None


def inverted(codes: pa.Array) -> pa.Array:
    """Codes that sort the other way. The added byte keeps any code from being the start of another."""
    data, offsets = buffers.to_offsets(_joined(b"", [codes]))
    return buffers.from_offsets(~data, offsets)


def escaped(strings: pa.Array) -> pa.Array:
    """Escape each zero byte, so that it cannot be taken for the end of a code."""
    strings = strings.view(BYTES)
    data, _ = buffers.to_offsets(strings)
    return strings if data.all() else pc.replace_substring(strings, b"\0", b"\0\xff")


def float_codes(numbers: Numbers) -> pa.Array:
    with np.errstate(all="ignore"):  # a signalling NaN is a key like any other NaN
        floats = numbers.astype(np.float64) + 0.0  # which turns -0.0 into 0.0
    bits = floats.view(np.uint64)
    ordered = np.where(floats < 0, ~bits, bits | np.uint64(1 << 63))
    ordered[np.isnan(floats)] = np.iinfo(np.uint64).max
    codes = np.empty(len(numbers), [("tag", "u1"), ("float", ">u8"), ("side", "u1")])
    codes["tag"], codes["float"], codes["side"] = NUMBER[0], ordered, _AT[0]
    return buffers.from_offsets(codes.view(np.uint8), np.arange(len(numbers) + 1) * codes.itemsize)


def _fit_floats(integers: Numbers) -> bool:
    return bool(integers.min() >= -_EXACT_FLOATS and integers.max() <= _EXACT_FLOATS)


def _joined(tag: bytes, parts: list[pa.Array]) -> pa.Array:
    scalar = buffers.bytes_scalar
    return pc.binary_join_element_wise(scalar(tag), *parts, scalar(_END), scalar(b""))


def _mixed_codes(keys: list[Any]) -> pa.Array:
    if not keys:
        return buffers.bytes_array([])
    return in_groups(keys, map(type, keys), lambda kind, group: _encoder(kind)(group))


@cache
def _encoder(kind: type) -> Callable[[list[Any]], pa.Array]:
    for bases, encoder in _ENCODERS:
        if issubclass(kind, bases) and kind is not np.timedelta64:
            return encoder
    raise UsageError(
        f"a key of type {kind.__qualname__} cannot be grouped or sorted; use a tuple of plain values. "
        "Keys are None, numbers, str, bytes, dates, datetimes, UUIDs, tuples and frozensets"
    )


def _each(encode: Callable[[Any], bytes]) -> Callable[[list[Any]], pa.Array]:
    return lambda keys: buffers.bytes_array(list(map(encode, keys)))


def _text_codes(keys: list[str]) -> pa.Array:
    try:
        data = buffers.text_array(keys)
    except UnicodeEncodeError:
        data = buffers.bytes_array([str.encode(key, "utf-8", "surrogatepass") for key in keys])
    return _joined(STR, [escaped(data)])


def _tuple_codes(keys: list[tuple[Any, ...]]) -> pa.Array:
    def of_length(length: int, group: list[tuple[Any, ...]]) -> pa.Array:
        items = [key_codes(list(map(itemgetter(i), group))) for i in range(length)]
        return _joined(TUPLE, items) if items else buffers.bytes_array([TUPLE + _END] * len(group))

    return in_groups(keys, map(len, keys), of_length)


def _set_codes(keys: list[frozenset[Any]]) -> pa.Array:
    items = iter(key_codes([item for key in keys for item in key]).to_pylist())
    return buffers.bytes_array([SET + b"".join(sorted({next(items) for _ in key})) + _END for key in keys])


def _number_codes(keys: list[Any]) -> pa.Array:
    """The keys must all have the same type."""
    if type(keys[0]) is float or (type(keys[0]) is int and max(-min(keys), max(keys)) <= _EXACT_FLOATS):
        return float_codes(np.array(keys, np.float64))
    nearest, sides = zip(*map(_nearest_float, keys), strict=True)
    codes = float_codes(np.array(nearest)).to_pylist()
    return buffers.bytes_array([code[:-1] + side for code, side in zip(codes, sides, strict=True)])


def _nearest_float(key: Any) -> tuple[float, bytes]:
    if isinstance(key, float | np.floating):
        return float(key), _AT
    if not isinstance(key, Decimal):
        key = int(key)
        if abs(key) <= _EXACT_FLOATS:
            return key, _AT
    exact = Decimal(key)
    if not exact.is_finite():
        return np.nan if exact.is_nan() else float(exact), _AT
    nearest = max(-sys.float_info.max, min(float(exact), sys.float_info.max))
    side = exact.compare(Decimal.from_float(nearest))
    if not side:
        return nearest, _AT
    digits = bytes(digit + 1 for digit in exact.as_tuple().digits).rstrip(b"\1")
    size = (exact.adjusted() + 2**63).to_bytes(8) + digits + _END
    ordered = size.translate(_INVERT) if exact.is_signed() else size
    return nearest, (_BELOW if side < 0 else _ABOVE) + ordered


def _datetime_code(key: datetime, nanoseconds: int = 0) -> bytes:
    if key != key:  # pandas' NaT, which groups with None as NumPy's does
        return NONE
    offset = key.utcoffset()
    clock = timedelta(key.toordinal(), (key.hour * 60 + key.minute) * 60 + key.second, key.microsecond)
    microseconds = (clock - (offset or timedelta())) // timedelta(microseconds=1)
    nanoseconds += microseconds * 1000 + getattr(key, "nanosecond", 0)  # as in pandas
    return (DATETIME if offset is None else INSTANT) + nanoseconds.to_bytes(9)


def _numpy_time_code(key: np.datetime64) -> bytes:
    plain = key.item()
    if isinstance(plain, int) and np.datetime_data(key.dtype)[0] == "ns":
        return _datetime_code(datetime(1970, 1, 1), plain)
    if isinstance(plain, int):
        raise UsageError(f"the key {key!r} is outside what a datetime can hold")
    return key_codes([plain])[0].as_py()  # type: ignore[no-any-return]


_ENCODERS: list[tuple[Any, Callable[[list[Any]], pa.Array]]] = [
    (NoneType, _each(lambda key: NONE)),
    ((int, float, Decimal, np.integer, np.floating, np.bool_), _number_codes),
    (str, _text_codes),
    (bytes, lambda keys: _joined(BINARY, [escaped(buffers.bytes_array(keys))])),
    (datetime, _each(_datetime_code)),
    (date, _each(lambda key: DATE + key.toordinal().to_bytes(4))),
    (np.datetime64, _each(_numpy_time_code)),
    (UUID, _each(lambda key: ID + key.bytes)),
    (tuple, _tuple_codes),
    (frozenset, _set_codes),
]
