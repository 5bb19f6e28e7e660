"""Rough sizes of flat values: tuples and dicts that hold only immutable values."""

from datetime import date
from types import NoneType
from typing import Any

from mapmill_common.encoding.batch import WIDEST_STRUCT

FIXED_SIZE = frozenset({int, float, bool, NoneType, date})
_FIELD_BYTES = 32
_MOST_FIELD_BYTES = _FIELD_BYTES * WIDEST_STRUCT
_STRINGS = (str, bytes)
_GROUPS = (tuple, frozenset)


def flat_size(fields: Any) -> int:
    """The size of a tuple or a dict that holds only immutable values; otherwise -1."""
    size = _FIELD_BYTES * len(fields)
    if size > _MOST_FIELD_BYTES:
        return -1
    if type(fields) is dict:
        for name in fields:
            if type(name) is not str:
                return -1
        fields = fields.values()
    for field in fields:
        kind = type(field)
        if kind is str or kind is bytes:
            size += len(field)
        elif kind not in FIXED_SIZE:
            if kind is not tuple or (inner := flat_size(field)) < 0:
                return -1
            size += inner
    return size


def whole_size(item: Any) -> int:
    """The size of any key or frozen value. Slower than `flat_size`, but it measures long integers too."""
    if isinstance(item, _STRINGS):
        return len(item)
    if isinstance(item, int):
        return item.bit_length() // 8
    if not isinstance(item, _GROUPS):
        fields = getattr(item, "__dict__", item)
        # The fields of other objects, such as an enum's members, may lead anywhere.
        if type(fields) is not dict or flat_size(fields) < 0:
            return 0
        item = fields.values()
    return _FIELD_BYTES * len(item) + sum(map(whole_size, item))
