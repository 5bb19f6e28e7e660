"""The loop at the end of a run of functions: it checks each pair and freezes what could still change."""

import reprlib
from collections.abc import Iterable, Iterator
from datetime import date
from itertools import islice
from types import NoneType
from typing import Any

from mapmill_common.errors import UsageError
from mapmill_common.pickling import Pickled, ValuePickler
from mapmill_common.records import objects
from mapmill_common.records.batch import BATCH_BYTES, WIDEST_STRUCT, Batch, Repeated

# Few enough that the objects are still in the processor's cache when they are encoded.
GATHER_ROWS = 8192
_FIRST_ROWS = 4

_FIXED_SIZE = frozenset({int, float, bool, NoneType, date})
_SCALARS = _FIXED_SIZE | {str}
_NOTHING = object()


class _FieldsKinds(dict[type, type | None]):
    def __missing__(self, cls: type) -> type | None:
        return self.setdefault(cls, objects.fields_kind(cls))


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
    """Batches of lists in which nothing can change any more; `columns.encode` takes them from there.

    A shuffle takes only immutable keys, so for one they are left as they are.
    """
    dumps = ValuePickler().dumps
    fields_kind = _FieldsKinds()
    size = 0

    def frozen(value: Any) -> Any:
        """A tuple, a dict or a plain object of plain values can still become columns. All else is pickled."""
        nonlocal size
        kind = type(value)
        if kind is tuple or kind is dict:
            if (text_bytes := _flat_size(value)) >= 0:
                size += text_bytes
                return value if kind is tuple else value.copy()
        elif kind in _FIXED_SIZE:
            return value
        elif kind is str or kind is bytes or kind is Pickled:
            size += len(value)
            return value
        elif (form := fields_kind[kind]) and (
            text_bytes := _flat_size(value if form is tuple else value.__dict__)
        ) >= 0:
            size += text_bytes
            return value if form is tuple else objects.snapshot(value)
        value = dumps(value)
        size += len(value)
        return value

    rest = iter(pairs)
    most = _FIRST_ROWS
    while True:
        keys: list[Any] = []
        values: list[Any] = []
        size = 0
        # The one plain type of each column so far. Noting it here spares `encode` a pass.
        key_kind: type | None = None
        value_kind: type | None = None
        fixed_kind: Any = None
        text_kind: Any = None
        # While every value is one and the same, as in counting, it is kept once.
        same: Any = _NOTHING
        for pair in islice(rest, min(most, GATHER_ROWS)):
            if pair.__class__ is not tuple:
                pair = as_pair(pair)
            try:
                key, value = pair
            except ValueError:
                raise not_a_pair(pair) from None
            if type(key) is not key_kind:
                key_kind = type(key) if not keys and type(key) in _SCALARS else None
                key = key if for_shuffle else frozen(key)
            keys.append(key)
            if value is same:
                continue
            if type(value) is fixed_kind:
                values.append(value)
                continue
            if type(value) is text_kind:
                values.append(value)
                size += len(value)
            else:
                if not values:
                    value_kind = type(value) if type(value) in _SCALARS else None
                    text_kind = str if value_kind is str else None
                    same = value if value_kind in _FIXED_SIZE else _NOTHING
                elif value_kind:
                    values *= 1 if same is _NOTHING else len(keys) - 1
                    value_kind = fixed_kind = value_kind if type(value) is value_kind else None
                    text_kind, same = None, _NOTHING
                values.append(frozen(value))
            if size > BATCH_BYTES:
                break
        if not values:
            return
        if same is not _NOTHING:
            values = Repeated(values * len(keys))
        # Keys are seldom large, so a few of them tell how many to take next.
        sample = keys[:: 1 + len(keys) // 8]
        most = min(most * 16, 1 + BATCH_BYTES * len(sample) // max(1, _text_size(sample)))
        yield Batch(keys, values, key_kind=key_kind, value_kind=value_kind)


def _text_size(keys: Iterable[Any]) -> int:
    return sum(
        len(key) if isinstance(key, str | bytes) else _text_size(key)
        for key in keys
        if isinstance(key, str | bytes | tuple | frozenset)
    )


def _flat_size(fields: Any) -> int:
    """Of the text in a tuple or a dict that holds only what cannot change; otherwise -1."""
    if len(fields) > WIDEST_STRUCT:
        return -1
    if type(fields) is dict:
        for name in fields:
            if type(name) is not str:
                return -1
        fields = fields.values()
    size = 0
    for field in fields:
        kind = type(field)
        if kind is str or kind is bytes:
            size += len(field)
        elif kind not in _FIXED_SIZE:
            if kind is not tuple or (inner := _flat_size(field)) < 0:
                return -1
            size += inner
    return size
