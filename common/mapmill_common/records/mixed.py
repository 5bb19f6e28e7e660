"""A list of several types, taken apart so that each type can be handled in bulk."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from mapmill_common.records.buffers import from_numpy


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
