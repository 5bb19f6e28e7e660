"""The objects that exist once in a process, by the tokens that pickles use for them."""

import os
import sys
from collections import Counter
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
    is_inline = False

    def __init__(self) -> None:
        self.classes: WeakValueDictionary[str, type] = WeakValueDictionary()
        self.class_tokens: WeakKeyDictionary[type, str] = WeakKeyDictionary()
        self.cloudpickled: WeakValueDictionary[str, type] = WeakValueDictionary()
        """The classes that were loaded from cloudpickle's own format."""
        self.objects: dict[Any, Any] = {}
        """Other holders, and sentinels."""
        self.borrowed: set[type] = set()
        """The script's classes that an inline run uses as they are, and must not change."""
        self.written: set[str] = set()
        """The variables and attributes that the running stage may set."""
        self.constant_classes: Counter[type] = Counter()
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

    def imported(self, name: str, afresh: bool = False) -> ModuleType:
        """An own module as its import made it, or else that import's error.

        An inline run starts from the script's import. With `afresh`, it tries one of its own.
        """
        return self.module(name)

    def cached(self, function: Callable[..., Any], parameters: dict[str, Any]) -> Any:
        return lru_cache(**parameters)(function)

    def prime(self, cached: Any, value: Any) -> None:
        """Put a result for no arguments in a cache that `cached` has made."""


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
