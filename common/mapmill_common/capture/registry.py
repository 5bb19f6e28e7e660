"""The objects that exist once in a process, by the tokens that pickles use for them."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from importlib import import_module
from types import ModuleType
from typing import Any, TypeVar
from weakref import WeakKeyDictionary, WeakValueDictionary

from mapmill_common.capture.ownership import script_module

T = TypeVar("T")


class Registry:
    """The script has one, and an executor has one for each job."""

    is_script = True

    def __init__(self) -> None:
        self.classes: WeakValueDictionary[str, type] = WeakValueDictionary()
        self.class_tokens: WeakKeyDictionary[type, str] = WeakKeyDictionary()
        self.cloudpickled: WeakValueDictionary[str, type] = WeakValueDictionary()
        """Those of the classes that cloudpickle's own format defined."""
        self.objects: dict[Any, Any] = {}
        """Other holders, and sentinels."""
        self.reductions: dict[int, Any] = {}
        """By an object's id, how to pickle it so that it loads as itself. `objects` keeps it alive."""

    def token_of(self, cls: type) -> str:
        return self.class_tokens.get(cls) or self.add_class(new_token(), cls)

    def add_class(self, token: str, cls: type) -> str:
        self.classes[token] = cls
        return self.class_tokens.setdefault(cls, token)

    def once(self, token: Any, make: Callable[[], T]) -> T:
        """Without a token, each load makes a new object."""
        if token is None:
            return make()
        if token not in self.objects:
            self.objects[token] = make()
        found: T = self.objects[token]
        return found

    def loaded_module(self, name: str) -> ModuleType | None:
        return script_module(name) if self.is_script else sys.modules.get(name)

    def module(self, name: str) -> ModuleType:
        return self.loaded_module(name) or import_module(name)

    def own_module(self, name: str) -> ModuleType:
        return self.module(name)

    def check_imported(self, name: str) -> None:
        """Raise what the import of an own module raised."""

    def cached(self, function: Callable[..., Any], parameters: dict[str, Any]) -> Any:
        return lru_cache(**parameters)(function)


SCRIPT = Registry()
_current = ContextVar("registry", default=SCRIPT)
current_registry = _current.get


@contextmanager
def using(registry: Registry) -> Iterator[None]:
    token = _current.set(registry)
    try:
        yield
    finally:
        _current.reset(token)


def new_token() -> str:
    return os.urandom(16).hex()
