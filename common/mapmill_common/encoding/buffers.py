"""Arrow arrays to and from their buffers.

pyarrow's own conversions are slower, and import pandas, which would double an executor's start.
"""

import struct
from functools import cache
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt
import pyarrow as pa

Numbers: TypeAlias = npt.NDArray[Any]

TEXT = pa.large_string()
BYTES = pa.large_binary()
INT = pa.int64()
FLOAT = pa.float64()
_SHORT_TEXT = 24
_DTYPES = {INT: "i8", FLOAT: "f8", pa.int32(): "i4", pa.uint64(): "i8", pa.int8(): "i1"}


def from_numpy(numbers: Numbers) -> pa.Array:
    data = pa.py_buffer(np.ascontiguousarray(numbers))
    return pa.Array.from_buffers(pa.from_numpy_dtype(numbers.dtype), len(numbers), [None, data])


def to_numpy(numbers: pa.Array) -> Numbers:
    """A view of numbers that hold no nulls."""
    dtype = np.dtype(_DTYPES[numbers.type])
    if not len(numbers):
        return np.empty(0, dtype)
    return np.frombuffer(numbers.buffers()[1], dtype, len(numbers), numbers.offset * dtype.itemsize)


def from_offsets(data: Any, offsets: Numbers, kind: pa.DataType = BYTES) -> pa.Array:
    return pa.Array.from_buffers(kind, len(offsets) - 1, [None, pa.py_buffer(offsets), pa.py_buffer(data)])


def to_offsets(strings: pa.Array) -> tuple[Numbers, Numbers]:
    """The bytes of a TEXT or BYTES array, and where in them each item starts and the last one ends."""
    _, offsets_buffer, data = strings.buffers()
    offsets = np.frombuffer(offsets_buffer, np.int64, len(strings) + 1, strings.offset * 8)
    return np.frombuffer(data or b"", np.uint8)[offsets[0] : offsets[-1]], offsets - offsets[0]


def bytes_array(items: list[bytes]) -> pa.Array:
    return from_offsets(b"".join(items), _offsets(items))


def text_array(items: list[str]) -> pa.Array:
    """Raises UnicodeEncodeError on a lone surrogate."""
    if items and len(items[0]) < _SHORT_TEXT:
        marked = "\0".join(items).encode()  # Finding separators is quicker than measuring items.
        marks = np.flatnonzero(np.frombuffer(marked, np.uint8) == 0)
        if len(marks) == len(items) - 1:
            offsets = np.concatenate([[0], marks - np.arange(len(marks)), [len(marked) - len(marks)]])
            return from_offsets(marked.translate(None, b"\0"), offsets, TEXT)
    elif (joined := "".join(items)).isascii():
        return from_offsets(joined.encode(), _offsets(items), TEXT)
    return bytes_array(list(map(str.encode, items))).view(TEXT)


def number_array(items: list[Any], kind: pa.DataType) -> pa.Array:
    """`kind` is INT or FLOAT. Raises struct.error on an integer past 64 bits."""
    data = struct.Struct(f"{len(items)}{'q' if kind == INT else 'd'}").pack(*items)
    return pa.Array.from_buffers(kind, len(items), [None, pa.py_buffer(data)])


def repeated_text(text: str, count: int) -> pa.Array:
    data = text.encode()
    return from_offsets(data * count, np.arange(count + 1) * len(data), TEXT)


@cache
def bytes_scalar(data: bytes) -> pa.Scalar:
    return bytes_array([data])[0]


def _offsets(items: list[Any]) -> Numbers:
    return to_numpy(number_array([0, *map(len, items)], INT)).cumsum()
