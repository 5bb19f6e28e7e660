"""Pickles for the objects that `pickle` refuses, fails to load, or would load as something else."""

import ast
import contextvars
import copyreg
import decimal
import functools
import gc
import itertools
import operator
import random
import struct
import sys
import threading
import types
import typing
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import cloudpickle

from mapmill_common.capture import loading
from mapmill_common.capture.ownership import is_library, is_standard, script_module, variables_of
from mapmill_common.tracebacks import dump_code, load_code

_PICKLING_HOOKS = {"__reduce__", "__reduce_ex__", "__setstate__", "__getnewargs__", "__getnewargs_ex__"}


def context_variable(name: str, default: list[Any], value: list[Any]) -> "contextvars.ContextVar[Any]":
    """Each list has one item or none."""
    made = contextvars.ContextVar(name, default=default[0]) if default else contextvars.ContextVar(name)
    for item in value:
        made.set(item)
    return made


def type_variable(kind: Any, name: str) -> Any:
    return kind(name)


def _context_variable(variable: "contextvars.ContextVar[Any]") -> Any:
    default, context = [], contextvars.copy_context()
    with suppress(LookupError):
        default.append(contextvars.Context().run(variable.get))
    return context_variable, (variable.name, default, [context[variable]] if variable in context else [])


def _view(method: str) -> Callable[[Any], Any]:
    """A view must go on following its dict, which only the garbage collector can name."""
    return lambda view: (operator.methodcaller(method), (gc.get_referents(view)[0],))


def _decimal_context(context: decimal.Context) -> Any:
    return (decimal.getcontext, ()) if context is decimal.getcontext() else context.__reduce__()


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
    decimal.Context: _decimal_context,
    itertools.count: lambda count: (itertools.count, ast.literal_eval(f"{repr(count)[len('count') : -1]},)")),
    weakref.ref: lambda reference: (weakref.ref, (reference(),)),
    types.MappingProxyType: lambda proxy: (types.MappingProxyType, (gc.get_referents(proxy)[0],)),
    **{type(getattr({}, method)()): _view(method) for method in ("keys", "values", "items")},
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
        variables = variables_of(module)
        if any(map(operator.is_, list(variables.values()), itertools.repeat(value))) and is_library(name):
            return loading.named, (name, next(key for key, item in variables.items() if item is value))
    return None


def trips_pickle(cls: Any) -> bool:
    """Loading calls `__getattr__` on an object that is still empty, and `__new__` without its arguments."""
    own = {name: item for base in _own_bases(cls) for name, item in vars(base).items()}
    if (
        not own
        or not _PICKLING_HOOKS.isdisjoint(own)
        or hasattr(cls, "__setstate__")
        or cls.__reduce__ is not object.__reduce__
    ):
        return False
    return cls.__reduce_ex__ is object.__reduce_ex__ and ("__getattr__" in own or _new_takes_arguments(cls))


def reduce_instance(value: Any) -> Any:
    reduced: Any = object.__reduce_ex__(value, 5)
    make, arguments, *rest = reduced
    return new if _new_takes_arguments(type(value)) else make, arguments, *rest, set_state


def new(cls: Any, *arguments: Any) -> Any:
    base: Any = next(base for base in cls.__mro__ if is_library(base.__module__))
    return base.__new__(cls, *arguments)


def set_state(value: Any, state: Any) -> None:
    for attributes in state if isinstance(state, tuple) else [state]:
        for name, item in (attributes or {}).items():
            object.__setattr__(value, name, item)


def _own_bases(cls: type) -> list[type]:
    return [base for base in cls.__mro__ if not is_library(base.__module__)]


def _new_takes_arguments(cls: type) -> bool:
    make: Any = cls.__new__
    is_own = hasattr(make, "__code__") and not is_library(make.__module__)
    return is_own and make.__code__.co_argcount - len(make.__defaults__ or ()) > 1
