"""Refuse a comparison that would fail in silence, because each step has its own copy of a value.

`object()`, enum members, classes and what `constants` finds stay themselves, and need no refusal.
"""

import enum
import pickle
from collections.abc import Iterable
from contextlib import suppress
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

from mapmill.capture.lineage import Lineage
from mapmill_common.capture.bytecode import Path, Uses
from mapmill_common.capture.holders import UNSET, read
from mapmill_common.capture.ownership import is_library
from mapmill_common.capture.pickler import CodePickler
from mapmill_common.capture.registry import SCRIPT
from mapmill_common.errors import UsageError


class Comparison(NamedTuple):
    variable: str
    value: Any
    is_identity: bool
    supplier: CodeType | None
    """The comparing code, if it also brings the value itself, as with `row.get(name, UNSET) is UNSET`."""


def comparison_in(function: FunctionType, uses: Uses, path: Path, is_identity: bool) -> Comparison:
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    name = path[0]
    value = read(cells[name], name) if name in cells else function.__globals__.get(name, UNSET)
    for name in path[1:]:
        value = read(value, name) if isinstance(value, type | ModuleType) else UNSET
    defaults = (*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values())
    if any(default is value for default in defaults):
        value = UNSET  # The code only asks whether the argument was left out.
    return Comparison(".".join(path), value, is_identity, function.__code__ if path in uses.handled else None)


def note(values: dict[Any, Any], name: str, value: Any) -> None:
    """An id is unique only while its object lives. A large one is not kept, so its name must match too."""
    kind = type(value)
    is_small = kind in (float, CodeType) or (kind in (str, bytes) and len(value) < 200)
    if is_small or (kind in (list, dict, set) and not value):
        values[id(value)] = value
    else:
        values[name, id(value)] = None


def check(comparisons: Iterable[Comparison], upstream: Lineage) -> None:
    for variable, value, is_identity, supplier in comparisons:
        if supplier and id(supplier) in upstream.values:
            continue  # Both steps call one helper, whose sentinel is its own affair.
        kind: Any = type(value)
        keys = id(value), (variable.rpartition(".")[2], id(value))
        may_come_as_a_value = any(key in upstream.values for key in keys) or kind in upstream.classes
        # A constant that `from_pairs` took before any step had captured it went as a copy.
        is_constant = id(value) in SCRIPT.reductions and getattr(value, "__dict__", None)
        if is_constant and any(key in upstream.values for key in keys):
            continue
        if may_come_as_a_value and (is_identity or kind.__eq__ is object.__eq__) and not _stays_itself(value):
            raise UsageError(
                f"the function compares {variable} by identity, but what an earlier step gives is a copy "
                "of it. Make it an `object()` or an enum member, or compare what it holds"
            )


def _stays_itself(value: Any) -> bool:
    kind: Any = type(value)
    is_empty_sentinel = id(value) in SCRIPT.reductions and not getattr(value, "__dict__", None)
    if is_empty_sentinel or isinstance(value, type | FunctionType | ModuleType | enum.Enum):
        return True
    if not is_library(kind.__module__):
        return any(name in vars(base) for base in kind.__mro__[:-1] for name in ("__new__", "__reduce__"))
    with suppress(Exception):
        return pickle.loads(CodePickler().plain_bytes(value)) is value
    return False
