"""Remember what objects hold, and put it back, so that a task need not load them again.

Containers and the user's own objects are compared by the identity of what they hold, a whole level of nesting
in one pass, and are refilled in place. A library's objects are compared by a digest of their pickle. Those
cannot be put back, so a change there means loading all again.
"""

import datetime
import enum
import logging
import pickle
import re
import types
import typing
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Iterable, Iterator
from decimal import Decimal
from fractions import Fraction
from itertools import chain, repeat
from operator import is_
from pathlib import PurePath
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np

from mapmill_common.capture import holders, loading
from mapmill_common.capture.holders import CACHED_FUNCTION, UNSET, is_bookkeeping
from mapmill_common.capture.ownership import is_library
from mapmill_common.capture.parts import WRAPPERS, slots_of
from mapmill_common.capture.remade import Refused
from mapmill_worker.user_code.digests import HOLDERS, WEAK, digest, has_digest


class _Pair(NamedTuple):
    field: None


SCALARS = (
    type(None), bool, int, float, complex, str, bytes, range, Decimal, Fraction, UUID, re.Pattern,
    datetime.date, datetime.time, datetime.timedelta, datetime.datetime, datetime.timezone,
    types.GenericAlias, types.UnionType, type(vars(_Pair)["field"]),
)  # fmt: skip
_FIXED_FAMILIES = (enum.Enum, PurePath, np.number, np.bool_, np.dtype, np.ufunc, logging.Logger, Refused)
_LARGE = 50_000
_CONTAINERS = (OrderedDict, dict, list, deque, set, tuple, frozenset, types.MappingProxyType)
_SEE_THROUGH = {*_CONTAINERS, object, defaultdict, Counter, types.SimpleNamespace, typing.Generic}


def is_fixed(kind: type) -> bool:
    return kind in SCALARS or issubclass(kind, _FIXED_FAMILIES) or kind.__module__ == "typing"


class Snapshot:
    """It covers all that the given values hold, up to the next module, class or function."""

    def __init__(self, values: Iterable[Any], to_restore: bool = False) -> None:
        self._to_restore = to_restore
        self.caches: list[Any] = []
        self._contents: list[_Contents] = []
        self._slots: list[tuple[list[Any], str, list[Any]]] = []
        self._closed: list[Any] = []
        seen: set[int] = set()
        level = list(values)
        while level:
            below: list[Any] = []
            for kind in set(map(type, level)):
                if not is_fixed(kind) and not issubclass(kind, HOLDERS + WEAK):
                    new = {id(item): item for item in level if type(item) is kind and id(item) not in seen}
                    seen.update(new)
                    below += self._open(kind, list(new.values())) if new else ()
            level = below
        self._can_change = bool(self._contents or self._slots or self._closed or self.caches)
        try:
            self._digest, generators = digest(self._closed)
        except Exception:  # Locks and connections are made once for a job.
            self._closed = [item for item in self._closed if has_digest(item)]
            self._digest, generators = digest(self._closed)
        self._generators = [(generator, pickle.dumps(generator)) for generator in generators]

    def can_change(self) -> bool:
        return self._can_change

    def has_changed(self) -> bool:
        return (
            any(contents.has_changed() for contents in self._contents)
            or not all(all(map(is_, _slot_values(items, name), old)) for items, name, old in self._slots)
            or self._closed_have_changed()
        )

    def restore(self) -> bool:
        """Put everything back. False means that this cannot be done, and all must be loaded again."""
        if self._closed_have_changed():
            return False
        for items, name, old in self._slots:
            if not all(map(is_, _slot_values(items, name), old)):
                for item, now, value in zip(items, _slot_values(items, name), old, strict=True):
                    if now is not value:
                        object.__delattr__(item, name) if value is UNSET else object.__setattr__(
                            item, name, value
                        )
        # Inner ones first, since a key's hash may depend on what it holds.
        return all(contents.restore() for contents in reversed(self._contents) if contents.has_changed())

    def advanced_generator(self) -> Any:
        return next((found for found, state in self._generators if pickle.dumps(found) != state), None)

    def holds_generator(self, generator: Any) -> bool:
        return any(found is generator for found, _ in self._generators)

    def _open(self, kind: type, items: list[Any]) -> Iterator[Any]:
        """Note what these objects of one class hold, and give it."""
        if kind is CACHED_FUNCTION:
            self.caches += items
        elif kind in WRAPPERS:
            yield from (getattr(item, name) for item in items for name in WRAPPERS[kind])
        elif any(
            is_library(base.__module__) and base not in _SEE_THROUGH and not _is_abstract(base)
            for base in kind.__mro__
        ):
            self._closed += items
        else:
            base: Any = next((base for base in _CONTAINERS if issubclass(kind, base)), None)
            if base in (tuple, frozenset):
                yield from chain.from_iterable(map(base.__iter__, items))
            elif base is types.MappingProxyType:
                yield from chain.from_iterable(map(base.values, items))
            elif base:
                # A large container stands alone, so that a change to a small one does not mean a second look.
                large = [item for item in items if base.__len__(item) > _LARGE]
                small = [item for item in items if base.__len__(item) <= _LARGE]
                for group in filter(None, (small, *([item] for item in large))):
                    self._contents.append(_Contents(base, group, self._to_restore and group is small))
                    yield from chain.from_iterable(self._contents[-1].saved)
            if kind.__dictoffset__ and kind is not OrderedDict:
                yield from map(object.__getattribute__, items, repeat("__dict__"))
            for name in slots_of(kind):
                self._slots.append((items, name, list(_slot_values(items, name))))
                yield from self._slots[-1][-1]

    def _closed_have_changed(self) -> bool:
        try:
            return digest(self._closed)[0] != self._digest
        except Exception:
            return True


class _Contents:
    """The items of containers of one type, read and written by that type's methods and not a subclass's."""

    def __init__(self, base: Any, containers: list[Any], refills_sets: bool) -> None:
        # A set's order depends on its history, so a set that will be refilled starts from a refill too.
        self._fillings = [list(each) for each in containers] if base is set and refills_sets else None
        for each, filling in zip(containers, self._fillings or (), strict=False):
            _refill(each, filling)
        self._base = base
        self._containers = containers
        self._views = (base.keys, base.values) if issubclass(base, dict) else (base.__iter__,)
        self._lengths = list(map(base.__len__, containers))
        self.saved = [list(chain.from_iterable(map(view, containers))) for view in self._views]

    def has_changed(self) -> bool:
        return list(map(self._base.__len__, self._containers)) != self._lengths or not all(
            all(map(is_, chain.from_iterable(map(view, self._containers)), saved))
            for view, saved in zip(self._views, self.saved, strict=True)
        )

    def restore(self) -> bool:
        base, end = self._base, 0
        for at, (container, length) in enumerate(zip(self._containers, self._lengths, strict=True)):
            start, end = end, end + length
            saved = [items[start:end] for items in self.saved]
            now = (view(container) for view in self._views)
            if base.__len__(container) == length and all(map(is_, chain(*now), chain(*saved))):
                continue
            if base is set:
                if self._fillings is None:
                    return False
                _refill(container, self._fillings[at])
                continue
            base.clear(container)
            if issubclass(base, dict):
                deque(map(base.__setitem__, repeat(container), *saved), 0)
            else:
                base.extend(container, *saved)
        return True


class Variables:
    """The variables of some holders, without what their values hold."""

    def __init__(self, of: Iterable[Any]) -> None:
        unique = list({id(holder): holder for holder in of}.values())
        self._cells = [(cell, holders.read(cell, "")) for cell in unique if type(cell) is types.CellType]
        self._others = [
            (each, vars(each), dict(vars(each))) for each in unique if type(each) is not types.CellType
        ]

    def has_changed(self) -> bool:
        return next(self._changes(), None) is not None

    def restore(self) -> None:
        for holder, name, value in list(self._changes()):
            holders.write(holder, name, value)

    def _changes(self) -> Iterator[tuple[Any, str, Any]]:
        for cell, value in self._cells:
            if holders.read(cell, "") is not value:
                yield cell, "", value
        for holder, now, saved in self._others:
            if now.keys() != saved.keys() or not all(map(is_, now.values(), saved.values())):
                for name in [*saved, *(now.keys() - saved.keys())]:
                    value = saved.get(name, UNSET)
                    is_import = value is UNSET and loading.is_submodule(holder, name)
                    if now.get(name, UNSET) is not value and not is_bookkeeping(name) and not is_import:
                        yield holder, name, value


def _refill(container: set[Any], items: list[Any]) -> None:
    set.clear(container)
    set.update(container, items)


def _is_abstract(base: type) -> bool:
    return base.__module__ in ("abc", "collections.abc", "typing")


def _slot_values(items: list[Any], name: str) -> Iterator[Any]:
    return map(getattr, items, repeat(name), repeat(UNSET))
