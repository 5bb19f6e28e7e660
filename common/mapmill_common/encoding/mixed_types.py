"""A list of several types, taken apart so that each type can be handled in bulk."""

import struct
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import repeat
from operator import is_
from typing import Any

import numpy as np
import pyarrow as pa

from mapmill_common.encoding.buffers import FLOAT, from_numpy, number_array, to_numpy
from mapmill_common.encoding.tags import PYTHON_TAG

NUMBERS = pa.struct([pa.field("float", FLOAT, metadata=PYTHON_TAG), pa.field("is_integer", pa.int8())])


def is_numbers(kind: pa.DataType) -> bool:
    return bool(kind.equals(NUMBERS, check_metadata=True))


def first_kinds(values: list[Any]) -> set[type]:
    """The types of the first few values, which often reveal a mixture without a full pass."""
    return set(map(type, values[:16]))


def in_groups(
    values: list[Any], labels: Iterable[Any], encode: Callable[[Any, list[Any]], pa.Array]
) -> pa.Array:
    """Encode values with the same label together, and put the results back in the values' order."""
    labels = list(labels)
    if labels.count(labels[0]) == len(labels):
        return encode(labels[0], values)
    numbers = {label: number for number, label in enumerate(dict.fromkeys(labels))}
    numbered = np.fromiter(map(numbers.__getitem__, labels), np.min_scalar_type(len(numbers)), len(labels))
    order = numbered.argsort(kind="stable")
    groups = np.split(np.fromiter(values, object, len(values))[order], np.bincount(numbered).cumsum()[:-1])
    arrays = [encode(label, group.tolist()) for label, group in zip(numbers, groups, strict=True)]
    places = np.empty(len(values), np.int64)
    places[order] = np.arange(len(values))
    return pa.concat_arrays(arrays).take(from_numpy(places))


def number_column(values: list[Any]) -> pa.Array | None:
    """Integers among floats, as division and JSON give them."""
    if not first_kinds(values) <= {int, float} or set(kinds := list(map(type, values))) != {int, float}:
        return None
    is_integer = np.frombuffer(bytes(map(is_, kinds, repeat(int))), np.int8)
    with suppress(struct.error, OverflowError):
        floats = number_array(values, FLOAT)
        if np.abs(to_numpy(floats)[is_integer.view(bool)]).max() < 2**53:
            return pa.StructArray.from_arrays([floats, from_numpy(is_integer)], type=NUMBERS)
    return None


def numbers_of(floats: pa.Array, is_integer: pa.Array) -> list[Any]:
    numbers, rows = to_numpy(floats), np.flatnonzero(to_numpy(is_integer))
    values = numbers.astype(object)
    values[rows] = numbers[rows].astype(np.int64).astype(object)
    return values.tolist()  # type: ignore[no-any-return]
