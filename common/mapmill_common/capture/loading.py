"""The functions that pickles call as they load. Stored files name them, so their names and arguments stay."""

import abc
import builtins
import functools
import pickle
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from dataclasses import dataclass, field
from types import CellType, CodeType, FunctionType, ModuleType
from typing import IO, Any

from mapmill_common.capture import classes, holders
from mapmill_common.capture.ownership import is_module, look_up
from mapmill_common.capture.registry import current_registry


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


def complete(holder: Any, names: Iterable[str]) -> None:
    loaded = _loading.get()
    if loaded and not _is_left_alone(holder, loaded):
        loaded.complete.append((holder, frozenset(names)))
        _remove_others(*loaded.complete[-1])


def first(value: Any = None, *_: Any) -> Any:
    """The other arguments are there for what loading them does."""
    return value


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


def sentinel(token: str, cls: type) -> Any:
    registry = current_registry()
    found: Any = registry.once(token, lambda: object.__new__(cls))
    registry.reductions[id(found)] = sentinel, (token, cls)
    return found


def script_class(token: str, outline: tuple[Any, ...]) -> type:
    registry, loaded = current_registry(), _loading.get()
    if (cls := registry.classes.get(token)) is None:
        cls = classes.empty_class(*outline)
        registry.add_class(token, cls)
        if loaded and loaded.made is not None:
            loaded.made.add(cls)
    return cls


def own_class(home: ModuleType, qualified_name: str, token: str, outline: tuple[Any, ...] | None) -> type:
    """The class that the import made, unless the module failed or has been edited out of shape."""
    found: Any = current_registry().classes.get(token)
    if found is None:
        found = look_up(home, qualified_name)
    if outline is None:
        current_registry().check_imported(home.__name__)
        return named(home.__name__, qualified_name)  # type: ignore[no-any-return]
    return found if classes.has_outline(found, *outline) else script_class(token, outline)


def register(base: abc.ABCMeta, subclass: type) -> None:
    abc.ABCMeta.register(base, subclass)


def _is_left_alone(holder: Any, loaded: Loaded | None) -> bool:
    if loaded is None or loaded.made is None:
        return False
    cls = classes.class_of(holder)
    return cls is not None and cls not in loaded.made


def is_submodule(holder: Any, name: str) -> bool:
    found = holders.read(holder, name)
    return is_module(holder) and is_module(found) and "__path__" in vars(holder)


def _remove_others(holder: Any, names: frozenset[str]) -> None:
    for name in [name for name in vars(holder) if name not in names]:
        if not holders.is_bookkeeping(name) and not classes.comes_with_the_class(holder, name):
            holders.write(holder, name, holders.UNSET)
