"""Look inside the objects whose insides are the user's affair. A library's objects stay closed."""

import functools
from collections import deque
from types import (
    BuiltinMethodType,
    FunctionType,
    MappingProxyType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any

from mapmill_common.capture import classes
from mapmill_common.capture.holders import CACHED_FUNCTION, FUNCTION_FIELDS, UNSET, read
from mapmill_common.capture.ownership import is_library

WRAPPERS: dict[type, tuple[str, ...]] = {
    MethodType: ("__func__", "__self__"),
    BuiltinMethodType: ("__self__",),
    functools.partial: ("func", "args", "keywords"),
    functools.cached_property: ("func",),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    property: ("fget", "fset", "fdel"),
    CACHED_FUNCTION: ("__wrapped__",),
}
"""Objects that hold others and never change, with the attributes that lead to those."""


def parts_of(value: Any) -> dict[Any, Any] | None:
    """By labels that are the same in each process that builds the value in the same way."""
    kind = type(value)
    if kind in WRAPPERS:
        return {name: getattr(value, name) for name in WRAPPERS[kind]}
    if kind is FunctionType:
        cells = zip(value.__code__.co_freevars, value.__closure__ or (), strict=True)
        found = {name: read(cell, name) for name, cell in cells}
        return {**found, **{name: read(value, name) for name in FUNCTION_FIELDS}, **vars(value)}
    if issubclass(kind, ModuleType):
        return {} if is_library(value.__name__) else {k: v for k, v in vars(value).items() if k[:2] != "__"}
    if issubclass(kind, type):
        return {} if is_library(value.__module__) else dict(classes.attributes_of(value))
    is_open = kind is SimpleNamespace or not is_library(kind.__module__)
    attributes = attributes_of(value) if is_open else {}
    if issubclass(kind, dict | MappingProxyType):
        items = enumerate(value.items())
        return attributes | {(key if type(key) in (str, int) else at,): item for at, (key, item) in items}
    if issubclass(kind, list | tuple | deque):
        return attributes | dict(enumerate(value))
    return attributes if is_open else None


def attributes_of(value: Any) -> dict[Any, Any]:
    slots = {name: getattr(value, name, UNSET) for name in slots_of(type(value))}
    return slots | (object.__getattribute__(value, "__dict__") if type(value).__dictoffset__ else {})


def slots_of(kind: type) -> list[str]:
    bases = (base for base in kind.__mro__ if "__slots__" in vars(base))
    return [name for base in bases for name, item in vars(base).items() if type(item) is MemberDescriptorType]
