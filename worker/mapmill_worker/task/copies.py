"""Between two fused steps, keep each pair as it was yielded, just as storing it there would."""

import pickle
from typing import Any

from mapmill_common.encoding import plain_objects
from mapmill_common.encoding.gather import as_pair
from mapmill_common.pickling import ValuePickler
from mapmill_worker.shuffle.read.disk_values import DiskValues
from mapmill_worker.user_code.pair_steps import Pairs, PairStep
from mapmill_worker.user_code.snapshot import SCALARS, is_fixed


def checked_and_copied(step: PairStep, pairs: Pairs, copier: "Copier | None") -> Pairs:
    """Check that a step's output is pairs, and copy what the step could change or yield again.

    A stateless step that gives one pair for each input cannot yield an object twice, so it needs no copies.
    """
    if step.unchecked:
        pairs = (pair if type(pair) is tuple and len(pair) == 2 else as_pair(pair) for pair in pairs)
    if copier is None:
        return pairs
    fixed, copy = copier.fixed, copier.copy
    if step.unchecked or (step.has_state and step.gives_values):
        return (
            (key if type(key) in fixed else copy(key), value if type(value) in fixed else copy(value))
            for key, value in pairs
        )
    if step.gives_keys:  # A key may be a part of its value.
        return ((key if type(key) in fixed else copy(key), value) for key, value in pairs)
    return pairs


class Copier:
    def __init__(self) -> None:
        self.fixed: set[type] = {*SCALARS, DiskValues}
        """The classes met so far whose instances need no copy."""
        self._forms: dict[type, type | None] = {}
        self._pickler: ValuePickler | None = None

    def copy(self, value: Any) -> Any:
        kind, are_fixed = type(value), self.fixed.issuperset
        if kind is tuple:
            if are_fixed(map(type, value)):
                return value
        elif kind is dict:
            if are_fixed(map(type, value.values())) and are_fixed(map(type, value)):
                return value.copy()
        elif kind is list:
            if are_fixed(map(type, value)):
                return value.copy()
        else:
            form = self._forms[kind] if kind in self._forms else self._learn(kind)
            if kind in self.fixed or (form is tuple and are_fixed(map(type, value))):
                return value
            if form is dict and value.__dict__ and are_fixed(map(type, value.__dict__.values())):
                return plain_objects.snapshot(value)
        self._pickler = self._pickler or ValuePickler()
        try:
            return pickle.loads(self._pickler.plain_bytes(value))
        except Exception:  # An unpicklable value, such as a regex match, can still pass between fused steps.
            return value

    def _learn(self, kind: type) -> type | None:
        if is_fixed(kind) or issubclass(kind, BaseException):  # A pickle would lose an error's cause.
            self.fixed.add(kind)
        return self._forms.setdefault(kind, plain_objects.fields_kind(kind))
