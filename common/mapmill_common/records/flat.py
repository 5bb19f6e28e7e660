"""Values that hold only what cannot change, and roughly how much memory they take."""

from collections.abc import Iterable
from datetime import date
from types import NoneType
from typing import Any

from mapmill_common.records.batch import WIDEST_STRUCT

FIXED_SIZE = frozenset({int, float, bool, NoneType, date})
_FIELD_BYTES = 32


def flat_size(fields: Any) -> int:
    """Of a tuple or a dict that holds only what cannot change; otherwise -1."""
    if len(fields) > WIDEST_STRUCT:
        return -1
    size = _FIELD_BYTES * len(fields)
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


def sampled_size(items: Iterable[Any]) -> int:
    """Slower, but it takes keys of any kind, and sees how long an integer is."""
    size = 0
    for item in items:
        if isinstance(item, str | bytes):
            size += len(item)
        elif isinstance(item, int):
            size += item.bit_length() // 8
        elif isinstance(item, tuple | frozenset):
            size += _FIELD_BYTES * len(item) + sampled_size(item)
    return size
