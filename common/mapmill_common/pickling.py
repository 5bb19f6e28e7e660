"""Pickles of functions and values that load in another process.

A class that only the script defines cannot be imported there. A function carries such classes with it. A
value carries only the class's id, and the file that holds the values carries each definition once.
"""

import copyreg
import dis
import functools
import inspect
import pickle
import sys
import types
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

from cloudpickle import cloudpickle

from mapmill_common.tracebacks import dump_code, load_code


@dataclass
class Needs:
    """What some pickles need in order to load."""

    classes: dict[str, bytes] = field(default_factory=dict)
    modules: set[str] = field(default_factory=set)


class Pickled(bytes):
    """A value, frozen as it was when it was yielded."""

    __slots__ = ()


_needs: ContextVar[Needs] = ContextVar("needs", default=Needs())  # noqa: B039
_own_classes: "weakref.WeakSet[type]" = weakref.WeakSet()
_loaded_classes: "weakref.WeakSet[type]" = weakref.WeakSet()
_CACHED_FUNCTION = type(functools.cache(len))
_GLOBAL_GENERATORS = (("random", "_inst"), ("numpy.random.mtrand", "_rand"))


def current_needs() -> Needs:
    return _needs.get()


@contextmanager
def collecting_needs() -> Iterator[Needs]:
    needs = Needs()
    token = _needs.set(needs)
    try:
        yield needs
    finally:
        _needs.reset(token)


def take_loaded_classes() -> dict[str, type]:
    """Forget the classes that pickles have defined here, so that the next pickle defines them anew."""
    known = cloudpickle._DYNAMIC_CLASS_TRACKER_BY_ID
    return {class_id: known.pop(class_id) for class_id, cls in list(known.items()) if cls in _loaded_classes}


def restore_classes(classes: dict[str, type]) -> None:
    cloudpickle._DYNAMIC_CLASS_TRACKER_BY_ID.update(classes)


def imported_names(code: types.CodeType) -> Iterator[str]:
    """The modules that import statements anywhere in this code name."""
    imports = dis.opmap["IMPORT_NAME"] in code.co_code[::2]  # taking the code apart is slow
    for instruction in dis.get_instructions(code) if imports else ():
        if instruction.opname == "IMPORT_NAME" and instruction.argval:
            yield instruction.argval
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from imported_names(constant)


def _read_in_class_bodies(code: types.CodeType) -> Iterator[str]:
    """The names that classes defined in this code read before they have set them."""
    if not code.co_flags & inspect.CO_OPTIMIZED:
        own = set()
        for instruction in dis.get_instructions(code):
            if instruction.opname == "STORE_NAME":
                own.add(instruction.argval)
            elif instruction.opname == "LOAD_NAME" and instruction.argval not in own:
                yield instruction.argval
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _read_in_class_bodies(constant)


class FunctionPickler(cloudpickle.Pickler):  # type: ignore[misc]
    # cloudpickle chains its own table to this one, and a miss in that chain takes longer than a small pickle.
    dispatch_table = copyreg.dispatch_table

    def __init__(self) -> None:
        self._chunks: list[bytes] = []
        super().__init__(types.SimpleNamespace(write=self._chunks.append), protocol=5)

    def dumps(self, value: object) -> Pickled:
        return Pickled(self.plain_bytes(value))

    def plain_bytes(self, value: object) -> bytes:
        try:
            pickle.Pickler.dump(self, value)
            return b"".join(self._chunks)
        finally:
            self._chunks.clear()
            self.clear_memo()

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type):
            return self._reduce_class(value)
        kind = type(value)
        if kind is types.FunctionType:
            return self._reduce_function(value)
        if kind is types.CodeType:
            return load_code, dump_code(value)
        if kind is types.ModuleType:
            current_needs().modules.add(value.__name__)
        elif kind is _CACHED_FUNCTION:
            if cloudpickle._lookup_module_and_qualname(value) is None:
                return _cached, (value.__wrapped__, value.cache_parameters())
            current_needs().modules.add(value.__module__)
        elif kind.__name__ in ("Random", "RandomState"):
            # A copy of a global generator would give every task the same numbers.
            for module, name in _GLOBAL_GENERATORS:
                if value is getattr(sys.modules.get(module), name, None):
                    return _module_attribute, (module, name)
        reducer = cloudpickle.Pickler._dispatch_table.get(kind)
        return reducer(value) if reducer else NotImplemented

    def _reduce_function(self, function: types.FunctionType) -> Any:
        reduced = super().reducer_override(function)
        if reduced is NotImplemented:
            current_needs().modules.add(function.__module__)
        else:
            current_needs().modules.update(imported_names(function.__code__))
            _, attributes = reduced[2]
            for name in _read_in_class_bodies(function.__code__):  # which cloudpickle overlooks
                if name in function.__globals__ and not name.startswith("__"):
                    attributes["__globals__"][name] = function.__globals__[name]
        return reduced

    def _reduce_class(self, cls: type) -> Any:
        reduced = super().reducer_override(cls)
        if reduced is NotImplemented:
            current_needs().modules.add(cls.__module__)
        elif reduced[-1] is cloudpickle._class_setstate:
            if cls not in _loaded_classes:
                _own_classes.add(cls)
            return (*reduced[:-1], _set_class_state)
        return reduced


class ValuePickler(FunctionPickler):
    def __init__(self) -> None:
        super().__init__()
        self._reduced: dict[type, Any] = {}

    def _reduce_class(self, cls: type) -> Any:
        if cls not in self._reduced:
            reduced = super()._reduce_class(cls)
            if reduced is not NotImplemented and reduced[-1] is _set_class_state:
                class_id = cloudpickle._get_or_create_tracker_id(cls)
                if class_id not in current_needs().classes:
                    current_needs().classes[class_id] = FunctionPickler().plain_bytes(cls)
                reduced = _class_by_id, (class_id,)
            self._reduced[cls] = reduced
        return self._reduced[cls]

    def _reduce_function(self, function: types.FunctionType) -> Any:
        return NotImplemented if function is _class_by_id else super()._reduce_function(function)


def _class_by_id(class_id: str) -> Any:
    known = cloudpickle._DYNAMIC_CLASS_TRACKER_BY_ID.get(class_id)
    return pickle.loads(current_needs().classes[class_id]) if known is None else known


def _set_class_state(cls: type, state: Any) -> None:
    # cloudpickle would replace the methods of a class that this very process defined.
    if cls not in _own_classes:
        _loaded_classes.add(cls)
        cloudpickle._class_setstate(cls, state)


def _cached(function: Callable[..., Any], parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def _module_attribute(module: str, name: str) -> Any:
    return getattr(import_module(module), name)
