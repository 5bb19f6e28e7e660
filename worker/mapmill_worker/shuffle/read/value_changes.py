"""Values on disk that a function could change, and what becomes of its changes.

A list gives the same object at each reading, and so keeps changes. The disk gives a new copy. So each value
that can change is on loan for as long as the function refers to it or to a part of it, which reference counts
tell, and every reading in that time gives that same object. When the loan ends, only one bit is kept: whether
the value had changed. Reading such a value again is an error, since its change is lost.
"""

import gc
import pickle
from collections import deque
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from operator import gt, is_
from sys import getrefcount
from types import FunctionType, ModuleType, NoneType
from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa

from mapmill_common.encoding import mixed_types
from mapmill_common.encoding.columns import to_python
from mapmill_common.encoding.tags import is_plain_pickles, is_tuple, needs_python_decoding
from mapmill_common.errors import UsageError
from mapmill_common.pickling import ValuePickler

_FIXED = frozenset(
    {NoneType, bool, int, float, complex, str, bytes, Decimal, UUID, date, datetime, time, timedelta}
)
_FIXED_BASES = (type, Enum, FunctionType, ModuleType, np.number, np.bool_)
_CONTAINERS = frozenset({dict, list, set, tuple, frozenset})
_BITS = 1024
# A loop may look back at the values just before its own.
_RECENT_PAGES = 2


class Loans:
    """The loans of one key's values, by position."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._open: dict[int, _Loan | _FlatLoan] = {}
        self._changed: dict[int, int] = {}
        """Which values were changed: one bit mask for each `_BITS` positions."""
        self._recent: deque[list[Any]] = deque(maxlen=_RECENT_PAGES)
        self._settle_at = 0
        self._pickler = ValuePickler()

    def lend(self, start: int, page: pa.Array) -> list[Any]:
        values = to_python(page)
        if not _can_change(page.type) or _FIXED.issuperset(map(type, values)):
            return values
        self._check_unchanged(start, start + len(values))
        are_objects = needs_python_decoding(page.type) and not is_plain_pickles(page.type)
        for row, references in enumerate(list(map(getrefcount, values))):
            loan = self._open.get(start + row)
            if loan is None and (loan := self._new_loan(values[row], references, are_objects)):
                values[row] = None
                loan.note_references()
                self._open[start + row] = loan
            if loan:
                values[row] = loan.value
        self._recent.append(values)
        if len(self._open) > self._settle_at:
            self._settle()
        return values

    def _new_loan(self, value: Any, references: int, is_flat_object: bool) -> "_Loan | _FlatLoan | None":
        if type(value) is dict and _FIXED.issuperset(map(type, value.values())):
            return _FlatLoan(value, value)
        if _is_fixed(value):
            return None
        if is_flat_object:
            return _FlatLoan(value, vars(value))
        if references >= _ONE_OWNER and pickle.loads(self._pickler.plain_bytes(value)) is value:
            return None  # An object that is pickled by name is the same at every reading anyway.
        return _Loan(value, self._pickler)

    def _settle(self) -> None:
        for position in [position for position, loan in self._open.items() if not loan.is_in_use()]:
            if self._open.pop(position).has_changed(self._pickler):
                block, bit = divmod(position, _BITS)
                self._changed[block] = self._changed.get(block, 0) | 1 << bit
        self._settle_at = 2 * len(self._open)

    def _check_unchanged(self, start: int, end: int) -> None:
        for block in range(start // _BITS, (end - 1) // _BITS + 1):
            first = block * _BITS
            if (self._changed.get(block, 0) & (1 << end - first) - 1) >> max(0, start - first):
                raise UsageError(
                    f"the function changed some of its values and then read or returned them again, but "
                    f"this key's {self._count:,} values are on disk, where changes are not kept. Change and "
                    "yield each value in one loop, or, if they fit in memory, start with "
                    "`values = list(values)`"
                )


class _FlatLoan:
    """A quicker loan for the usual row: a dict or an object whose fields hold only immutable values."""

    __slots__ = ("_before", "_fields", "_references", "value")

    def __init__(self, value: Any, fields: dict[Any, Any]) -> None:
        self.value = value
        self._fields = fields
        self._before = (*fields, *fields.values())

    def note_references(self) -> None:
        self._references = getrefcount(self.value) + getrefcount(self._fields)

    def is_in_use(self) -> bool:
        return getrefcount(self.value) + getrefcount(self._fields) > self._references

    def has_changed(self, pickler: ValuePickler) -> bool:
        fields = self.value if self.value is self._fields else vars(self.value)
        return not _are_same((*fields, *fields.values()), self._before)


class _Loan:
    """A value, the containers and objects in it (its nodes), and what each node held when it was read."""

    __slots__ = ("_digest", "_nodes", "_parts", "_references", "value")

    def __init__(self, value: Any, pickler: ValuePickler) -> None:
        self.value = value
        self._nodes = [value]
        self._parts: list[list[Any]] = []
        self._references: list[int] = []
        is_plain = True
        for node in self._nodes:
            is_plain = is_plain and type(node) in _CONTAINERS
            self._parts.append(parts := _parts_of(node))
            if _FIXED.issuperset(map(type, parts)):
                continue
            for count, part in zip(list(map(getrefcount, parts)), parts, strict=True):
                if _is_fixed(part):
                    continue
                if count > _ONE_OWNER:  # a shared part, such as a logger, may lead to the whole program
                    is_plain = False
                else:
                    self._nodes.append(part)
        # An object such as an array can change while its references stay the same, so hash its pickle.
        self._digest = None if is_plain else hash(pickler.plain_bytes(value))

    def note_references(self) -> None:
        """Call while nothing but this loan refers to the value."""
        self._references = list(map(getrefcount, self._nodes))

    def is_in_use(self) -> bool:
        return any(map(gt, map(getrefcount, self._nodes), self._references))

    def has_changed(self, pickler: ValuePickler) -> bool:
        if not all(map(_are_same, map(_parts_of, self._nodes), self._parts)):
            return True
        try:
            return self._digest is not None and self._digest != hash(pickler.plain_bytes(self.value))
        except Exception:
            return True  # The value could be pickled when it was lent, so it has changed.


def _are_same(now: Sequence[Any], before: Sequence[Any]) -> bool:
    """By identity, as 1 equals 1.0 and NaN does not equal itself."""
    return len(now) == len(before) and all(map(is_, now, before))


def _parts_of(node: Any) -> list[Any]:
    if type(node) is dict:
        return [*node, *node.values()]
    if type(node) in _CONTAINERS:
        return list(node)
    if type(node).__dictoffset__:
        vars(node)  # Python makes this dict at its first use, which must not look like a change.
    return gc.get_referents(node)


def _is_fixed(value: Any) -> bool:
    kind = type(value)
    if kind in _CONTAINERS:
        return (kind is tuple or kind is frozenset) and all(map(_is_fixed, value))
    if isinstance(value, tuple) and not kind.__dictoffset__:
        return all(map(_is_fixed, value))
    return kind in _FIXED or issubclass(kind, _FIXED_BASES)


def _can_change(kind: pa.DataType) -> bool:
    if not kind.num_fields:
        return isinstance(kind, pa.StructType | pa.BaseExtensionType)
    if mixed_types.is_numbers(kind):
        return False
    if needs_python_decoding(kind):
        return is_plain_pickles(kind) or _can_change(kind.field(0).type)
    return not is_tuple(kind) or any(_can_change(field.type) for field in kind)


def _references_with_one_owner() -> int:
    """What `getrefcount` says of a part, which differs between versions of Python."""
    owner: list[Any] = [[]]
    return max(map(getrefcount, _parts_of(owner)))


_ONE_OWNER = _references_with_one_owner()
