"""Pickles for the standard library's objects that `pickle` refuses, or would load as something else."""

import contextvars
import copyreg
import functools
import random
import struct
import sys
import threading
import types
import typing
import weakref
from collections.abc import Callable
from itertools import repeat
from operator import is_
from typing import Any

import cloudpickle

from mapmill_common.capture import loading
from mapmill_common.capture.ownership import is_library, is_module, is_standard, script_module
from mapmill_common.tracebacks import dump_code, load_code


def context_variable(name: str, *value: Any) -> "contextvars.ContextVar[Any]":
    return contextvars.ContextVar(name, default=value[0]) if value else contextvars.ContextVar(name)


def type_variable(kind: Any, name: str) -> Any:
    return kind(name)


def _context_variable(variable: "contextvars.ContextVar[Any]") -> Any:
    try:
        return context_variable, (variable.name, variable.get())
    except LookupError:
        return context_variable, (variable.name,)


def _weak_mapping(mapping: Any) -> Any:
    return type(mapping), (), None, None, iter(list(mapping.items()))


def _type_variable(variable: Any) -> Any:
    """Its bound is only a hint."""
    return type_variable, (type(variable), variable.__name__)


REDUCERS: dict[type, Callable[[Any], Any]] = {
    **{
        kind: reducer
        for kind, reducer in cloudpickle.Pickler.dispatch_table.items()
        if kind not in copyreg.dispatch_table
    },
    types.CodeType: lambda code: (load_code, dump_code(code)),
    functools.cached_property: lambda found: (type(found), (found.func,), {"attrname": found.attrname}),
    functools.partialmethod: lambda found: (type(found), (found.func,), dict(vars(found))),
    contextvars.ContextVar: _context_variable,
    threading.local: lambda local: (threading.local, (), dict(vars(local))),
    random.SystemRandom: lambda _: (random.SystemRandom, ()),
    struct.Struct: lambda found: (struct.Struct, (found.format,)),
    weakref.WeakKeyDictionary: _weak_mapping,
    weakref.WeakValueDictionary: _weak_mapping,
    typing.ForwardRef: lambda reference: (typing.ForwardRef, (reference.__forward_arg__,)),
    **dict.fromkeys((typing.TypeVar, typing.ParamSpec, typing.TypeVarTuple), _type_variable),
}

UNNAMED_TYPES = {
    kind: (loading.named, ("types", name)) for name, kind in vars(types).items() if type(kind) is type
}
"""Such as the type of a function, which `builtins` does not have under its name."""


def library_constants(kind: Any) -> dict[int, Any]:
    """By id, the reductions of a library's own instances of this class, of which a copy would be wrong.

    Those are sentinels, such as `dataclasses.MISSING`, and `os.environ` and the global random generators.
    """
    module = script_module(kind.__module__) if is_library(kind.__module__) else None
    if module is None:
        return {}
    is_shared = kind.__module__ in ("random", "numpy.random.mtrand", "os", "dataclasses")
    has_only_a_dict = kind.__reduce_ex__ is object.__reduce_ex__ and kind.__reduce__ is object.__reduce__
    if not is_shared and not (has_only_a_dict and kind.__new__ is object.__new__):
        return {}
    return {
        id(value): (loading.named, (kind.__module__, name))
        for name, value in list(vars(module).items())
        if type(value) is kind
        and (is_shared or is_standard(kind.__module__) or not getattr(value, "__dict__", None))
    }


def library_sentinel(value: object) -> Any:
    """A plain `object()` does not say where it is from."""
    for name, module in list(sys.modules.items()):
        variables = object.__getattribute__(module, "__dict__") if is_module(module) else {}
        if any(map(is_, list(variables.values()), repeat(value))) and is_library(name):
            return loading.named, (name, next(key for key, item in variables.items() if item is value))
    return None
