"""Collect the pairs that functions yield into batches, checking each and freezing what could still change."""

import reprlib
from collections.abc import Iterable, Iterator
from itertools import islice, pairwise
from typing import Any

from mapmill_common.encoding import plain_objects
from mapmill_common.encoding.batch import BATCH_BYTES, Batch, Repeated
from mapmill_common.encoding.flat_values import FIXED_SIZE, flat_size, whole_size
from mapmill_common.errors import UsageError
from mapmill_common.pickling import Pickled, ValuePickler

# Few enough that the objects are still in the processor's cache when they are encoded.
GATHER_ROWS = 8192
_FIRST_STRIDE = 4
# A prime, so that large keys which come at regular steps cannot all be missed.
_LONGEST_STRIDE = 127

_SCALARS = FIXED_SIZE | {str}
_NOTHING = object()


class _FieldsKinds(dict[type, type | None]):
    def __missing__(self, cls: type) -> type | None:
        if form := plain_objects.fields_kind(cls):
            ValuePickler().dumps(cls)  # an unpicklable class then fails while its record is known
        return self.setdefault(cls, form)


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
    """Batches of lists whose items can no longer change, ready for `columns.encode`.

    A shuffle accepts only immutable keys, so with `for_shuffle` the keys are not frozen.
    """
    dumps = ValuePickler().dumps
    fields_kind = _FieldsKinds()
    size = 0

    def frozen(value: Any) -> Any:
        """A tuple, a dict or a plain object of plain values can still become columns. All else is pickled."""
        nonlocal size
        kind = type(value)
        if kind is tuple or kind is dict:
            if (flat_bytes := flat_size(value)) >= 0:
                size += flat_bytes
                return value if kind is tuple else value.copy()
        elif kind in FIXED_SIZE:
            return value
        elif kind is str or kind is bytes or kind is Pickled:
            size += len(value)
            return value
        elif (form := fields_kind[kind]) and (
            flat_bytes := flat_size(value if form is tuple else value.__dict__)
        ) > 0:  # An empty object may be a sentinel, which only a pickle keeps as itself.
            size += flat_bytes
            return value if form is tuple else plain_objects.snapshot(value)
        value = dumps(value)
        size += len(value)
        return value

    rest = iter(pairs)
    stride = _FIRST_STRIDE
    pair_kind, kind_of = tuple, type  # Local names are quicker to look up.
    while True:
        keys: list[Any] = []
        values: list[Any] = []
        size = 0
        # The one plain type of each column so far. Noting the type here spares `encode` a pass.
        key_kind: type | None = None
        value_kind: type | None = None
        fixed_kind: Any = None
        text_kind: Any = None
        passing_kind: Any = None  # A key of this type needs no closer look.
        # While every value is one and the same, as in counting, it is kept once.
        same: Any = _NOTHING
        probed = start = 0
        while size <= BATCH_BYTES and probed <= BATCH_BYTES and len(keys) < GATHER_ROWS:
            start = len(keys)
            for pair in islice(rest, stride):
                if pair.__class__ is not pair_kind:
                    pair = as_pair(pair)
                try:
                    key, value = pair
                except ValueError:
                    raise not_a_pair(pair) from None
                if kind_of(key) is not passing_kind:
                    key_kind = type(key) if not keys and type(key) in _SCALARS else None
                    passing_kind = type(key) if for_shuffle else key_kind
                    key = key if for_shuffle else frozen(key)
                keys.append(key)
                if value is same:
                    continue
                if kind_of(value) is fixed_kind:
                    values.append(value)
                    continue
                if kind_of(value) is text_kind:
                    values.append(value)
                    size += len(value)
                else:
                    if not values:
                        value_kind = type(value) if type(value) in _SCALARS else None
                        text_kind = str if value_kind is str else None
                        same = value if value_kind in FIXED_SIZE else _NOTHING
                    elif value_kind:
                        if same is not _NOTHING:
                            values *= len(keys) - 1
                        value_kind = fixed_kind = value_kind if type(value) is value_kind else None
                        text_kind, same = None, _NOTHING
                    values.append(frozen(value))
                if size > BATCH_BYTES:
                    break
            if len(keys) - start < stride:
                break
            # Measuring every key and integer would slow a word count by a tenth, so each stride measures one.
            pair_bytes = 1 + (len(key) if key_kind is str else whole_size(key)) + whole_size(values[-1])
            probed += pair_bytes * stride
            if stride < _LONGEST_STRIDE or pair_bytes > BATCH_BYTES // GATHER_ROWS:
                stride = min(2 * stride + 1, _LONGEST_STRIDE, 1 + BATCH_BYTES // 8 // pair_bytes)
        if not values:
            return
        if same is not _NOTHING:
            values = Repeated(values)
            values *= len(keys)
        if probed <= 2 * BATCH_BYTES:
            yield Batch(keys, values, key_kind=key_kind, value_kind=value_kind)
            continue
        # Large pairs began within the last stride. Encoding them all at once would copy them all at once.
        for low, high in pairwise(dict.fromkeys([0, *range(start, len(keys), stride), len(keys)])):
            yield Batch(keys[low:high], values[low:high], key_kind=key_kind, value_kind=value_kind)
