"""What `+` gives for a key's values, without copying a growing total for each of them."""

import reprlib
from array import array
from collections import Counter, deque
from collections.abc import Callable
from functools import reduce
from operator import add, iadd
from typing import Any


def total_of(values: list[Any]) -> Any:
    """Raises TypeError where `+` would join what was meant to be added."""
    first = values[0]
    if isinstance(first, str | bytes):
        raise TypeError(f"{reprlib.repr(first)} is text, not a number; convert it with int() or float()")
    if isinstance(first, tuple) and type(first).__add__ is tuple.__add__:
        raise TypeError(
            f"{reprlib.repr(first)} is a tuple, and + would join tuples end to end. To add them item by "
            "item, write reduce(lambda key, values: tuple(map(sum, zip(*values)))), or yield NumPy arrays"
        )
    if isinstance(first, int):
        return reduce(add, values, 0)
    if len(values) > 2 and isinstance(first, _GROWING):
        return _grown(values)
    return reduce(add, values)


def _grown(values: list[Any]) -> Any:
    total, is_ours = values[0], False
    for value in values[1:]:
        kind = type(total)
        # Only the built-in `+` is sure to make a new total, which nothing else refers to.
        is_plain = kind in _IN_PLACE and isinstance(value, kind) and not hasattr(value, "__radd__")
        total = _IN_PLACE[kind](total, value) if is_plain and is_ours else add(total, value)
        is_ours = is_plain
    return total


def _add_counts(total: Counter[Any], more: Counter[Any]) -> Counter[Any]:
    """`+=` would scan the whole total for counts to drop, but only counts in `more` can have fallen."""
    for item, count in more.items():
        if item in total:
            count = total[item] + count
        if count > 0:
            total[item] = count
        else:
            total.pop(item, None)
    return total


_IN_PLACE: dict[type, Callable[[Any, Any], Any]] = {
    **dict.fromkeys((list, deque, bytearray, array), iadd),
    Counter: _add_counts,
}
_GROWING = tuple(_IN_PLACE)
