"""The functions that pickles call as they load. Stored files name them, so their names and arguments stay."""

import abc
import builtins
import functools
import pickle
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from types import CellType, CodeType, FunctionType, ModuleType
from typing import IO, Any

from mapmill_common.capture import classes, holders
from mapmill_common.capture.ownership import is_module, look_up
from mapmill_common.capture.registry import SCRIPT, current_registry


@dataclass
class Loaded:
    """A pickle's value, and what loading it did to holders."""

    value: Any = None
    bindings: list[tuple[Any, str, Any]] = field(default_factory=list)
    complete: list[tuple[Any, frozenset[str]]] = field(default_factory=list)
    """Holders that have no variables but these."""
    made: set[type] | None = None
    """For a class's definition, the classes that it made. It leaves those that existed as they are."""

    def apply(self) -> None:
        for holder, names in self.complete:
            _remove_others(holder, names)
        for holder, name, value in self.bindings:
            holders.write(holder, name, value)


_loading: ContextVar[Loaded | None] = ContextVar("loading", default=None)


def load(file: IO[bytes], is_definition: bool = False) -> Loaded:
    loaded = Loaded(made=set() if is_definition else None)
    token = _loading.set(loaded)
    try:
        loaded.value = pickle.load(file)
    finally:
        _loading.reset(token)
    return loaded


def bind(holder: Any, name: str, value: Any, _end: None = None) -> None:
    loaded = _loading.get()
    if _is_left_alone(holder, loaded):
        return
    if value is holders.UNSET and is_submodule(holder, name):
        return  # An import would not set it again.
    holders.write(holder, name, value)
    if loaded:
        loaded.bindings.append((holder, name, value))


def complete(holder: Any, names: list[str]) -> None:
    loaded = _loading.get()
    if loaded and not _is_left_alone(holder, loaded):
        loaded.complete.append((holder, frozenset(names)))
        _remove_others(*loaded.complete[-1])
        for name in names if isinstance(holder, type) else ():
            if name not in vars(holder) and not name.startswith("__"):
                holders.write(holder, name, None)  # This keeps the order of the class's body.


def first(value: Any = None, *_: Any) -> Any:
    """The other arguments are there for what loading them does."""
    return value


def plain(data: bytes) -> Any:
    return pickle.loads(data)


def module(name: str) -> ModuleType:
    return current_registry().module(name)


def own_module(name: str) -> ModuleType:
    return current_registry().own_module(name)


def named(module_name: str, qualified_name: str) -> Any:
    return functools.reduce(getattr, qualified_name.split("."), module(module_name))


def namespace(token: int | None, identity: dict[str, Any]) -> ModuleType:
    """The globals of the script, or of any other module that is not imported here."""

    def make() -> ModuleType:
        made = ModuleType(str(identity.get("__name__")))
        vars(made).update(identity, __builtins__=vars(builtins))
        return made

    return current_registry().once(token, make)


def cell(token: int | None) -> CellType:
    return current_registry().once(token, CellType)


def function(
    token: Any, code: CodeType, home: ModuleType, cells: tuple[CellType, ...] | None, labels: dict[str, Any]
) -> FunctionType:
    def make() -> FunctionType:
        made = FunctionType(code, vars(home), None, None, cells)
        for name, label in labels.items():
            setattr(made, name, label)
        return made

    return current_registry().once(token, make)


def cached_function(token: Any, wrapped: Callable[..., Any], parameters: dict[str, Any]) -> Any:
    registry = current_registry()
    return registry.once(token, lambda: registry.cached(wrapped, parameters))


def sentinel(token: str, cls: type, fields: dict[str, Any], is_value: bool = False) -> Any:
    """An object that never changes is the same in all steps. A stage that may change it gets a copy."""

    def make() -> Any:
        made: Any = object.__new__(cls)
        if fields:
            vars(made).update(fields)
        return made

    registry = current_registry()
    if is_value and not registry.written.isdisjoint(fields):
        return make()
    found = registry.once(token, make)
    registry.reductions[id(found)] = sentinel, (token, cls, fields, True)
    registry.constant_classes[cls] = max(1, registry.constant_classes[cls])
    return found


def prime(cached: Any, value: Any) -> None:
    current_registry().prime(cached, value)


def script_class(token: str, outline: tuple[Any, ...]) -> type:
    registry, loaded = current_registry(), _loading.get()
    if (cls := registry.classes.get(token)) is None:
        cls = classes.empty_class(*outline)
        registry.add_class(token, cls)
        if loaded and loaded.made is not None:
            loaded.made.add(cls)
    return cls


def own_class(home: ModuleType, variable: str, token: str, outline: tuple[Any, ...] | None) -> Any:
    """The class that the import made, unless the module failed or has been edited out of shape.

    A class that a library has made comes with no outline, since only the import can make it again.
    """
    registry = current_registry()
    if (found := registry.classes.get(token)) is not None:
        return found
    found = look_up(home if outline else registry.imported(home.__name__), variable)
    is_the_scripts = registry.is_inline and found is SCRIPT.classes.get(token)
    if outline and (is_the_scripts or not classes.has_outline(found, *outline)):
        return script_class(token, outline)
    if is_the_scripts:
        registry.borrowed.add(found)
    if found.__qualname__ != variable:  # Values cannot name it.
        registry.add_class(token, found)
    return found


def register(base: abc.ABCMeta, subclass: type) -> None:
    abc.ABCMeta.register(base, subclass)


def _is_left_alone(holder: Any, loaded: Loaded | None) -> bool:
    if (cls := classes.class_of(holder)) is None:
        return False
    is_definition = loaded is not None and loaded.made is not None and cls not in loaded.made
    return is_definition or cls in current_registry().borrowed


def is_submodule(holder: Any, name: str) -> bool:
    found = holders.read(holder, name)
    return is_module(holder) and is_module(found) and "__path__" in vars(holder)


def _remove_others(holder: Any, names: frozenset[str]) -> None:
    for name in [name for name in vars(holder) if name not in names]:
        if not holders.is_bookkeeping(name) and not classes.comes_with_the_class(holder, name):
            holders.write(holder, name, holders.UNSET)
