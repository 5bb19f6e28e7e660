"""The pairs with the largest values. Each task keeps its best, and the client ranks all that were kept."""

import heapq
from collections.abc import Iterable
from itertools import repeat
from typing import Any

import numpy as np

from mapmill_common.encoding.batch import Batch
from mapmill_common.encoding.buffers import FLOAT, INT, from_numpy, to_numpy
from mapmill_common.encoding.columns import encode, to_python
from mapmill_common.encoding.sort_keys import key_codes
from mapmill_common.errors import UsageError
from mapmill_common.values.arithmetic import fixed_arithmetic

Pair = tuple[Any, Any]


def top(batches: Iterable[Batch], count: int) -> list[Pair]:
    """Largest first, ties by key, NaN last."""
    held: list[Pair] = []
    for batch in map(_contenders, batches, repeat(count)):
        held += zip(to_python(batch.keys), to_python(batch.values), strict=True)
        # Each ranking drops at least as many pairs as it keeps, so the work is linear in the input.
        if len(held) >= 2 * count:
            held = _ranked(held, count)
    return _ranked(held, count)


def _ranked(pairs: list[Pair], count: int) -> list[Pair]:
    try:
        with fixed_arithmetic():
            if nans := [pair for pair in pairs if pair[1] != pair[1]]:
                pairs = [pair for pair in pairs if pair[1] == pair[1]]
            best = _largest(pairs, count)
    except TypeError as error:
        raise UsageError(f"top() needs values that can be compared: {error}") from None
    return (best + _by_key(nans))[:count] if nans and len(best) < count else best


def _contenders(batch: Batch, count: int) -> Batch:
    """Drop the pairs that have `count` larger values in this batch, if the values are plain numbers."""
    keys, values = batch.keys, batch.values
    are_numbers = not isinstance(values, list) and values.type in (INT, FLOAT) and not values.null_count
    if not are_numbers or not 0 < count < len(values):
        return batch
    numbers = to_numpy(values)
    if np.isnan(numbers).any():
        return batch
    rows = np.flatnonzero(numbers >= np.partition(numbers, -count)[-count])
    if isinstance(keys, list):
        return Batch([keys[row] for row in rows.tolist()], from_numpy(numbers[rows]))
    return Batch(encode(keys).take(from_numpy(rows)), from_numpy(numbers[rows]))


def _largest(pairs: list[Pair], count: int) -> list[Pair]:
    if len(pairs) > count > 0:
        least = heapq.nlargest(count, [value for _, value in pairs])[-1]
        pairs = [pair for pair in pairs if not pair[1] < least]
    return sorted(_by_key(pairs), key=lambda pair: pair[1], reverse=True)[:count]


def _by_key(pairs: list[Pair]) -> list[Pair]:
    codes = key_codes([key for key, _ in pairs]).to_pylist()
    return [pairs[row] for row in sorted(range(len(pairs)), key=codes.__getitem__)]
