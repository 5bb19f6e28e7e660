"""The loop at the end of a run of functions: it checks each pair and freezes what could still change."""

import reprlib
from collections.abc import Iterable, Iterator
from itertools import islice
from types import NoneType
from typing import Any

from mapmill_common.errors import UsageError
from mapmill_common.pickling import Pickled, ValuePickler
from mapmill_common.records.batch import BATCH_BYTES, Batch

# Few enough that the objects are still in the processor's cache when they are encoded.
GATHER_ROWS = 8192

_FIXED_SIZE = frozenset({int, float, bool, NoneType})
_PLAIN = _FIXED_SIZE | {str, bytes, Pickled}


def as_pair(item: Any) -> tuple[Any, Any]:
    if isinstance(item, tuple | list) and len(item) == 2:
        return item[0], item[1]
    raise not_a_pair(item)


def not_a_pair(item: Any) -> UsageError:
    return UsageError(
        f"expected a (key, value) pair, but got {reprlib.repr(item)}. "
        "Write `yield key, value`, or `return [(key, value), ...]`"
    )


def gather(pairs: Iterable[Any], for_shuffle: bool = False) -> Iterator[Batch]:
    """Batches of lists, in which each mutable value is `Pickled`; `columns.encode` takes them from there.

    A shuffle takes only immutable keys, so for one they are left as they are.
    """
    dumps = ValuePickler().dumps
    rest = iter(pairs)
    while True:
        keys: list[Any] = []
        values: list[Any] = []
        size = 0
        for pair in islice(rest, GATHER_ROWS):
            if type(pair) is not tuple:
                pair = as_pair(pair)
            try:
                key, value = pair
            except ValueError:
                raise not_a_pair(pair) from None
            keys.append(key if for_shuffle or type(key) in _PLAIN else dumps(key))
            if type(value) is not int and type(value) not in _FIXED_SIZE:
                if type(value) not in _PLAIN:
                    value = dumps(value)
                size += len(value)
                if size > BATCH_BYTES:
                    values.append(value)
                    break
            values.append(value)
        if not values:
            return
        yield Batch(keys, values)
