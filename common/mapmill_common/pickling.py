"""Pickles of values, which load in another process.

A class that only the script defines cannot be imported there. A value carries only the class's token, and the
file that holds the values carries each definition once.
"""

import functools
import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from types import FunctionType
from typing import IO, Any

from cloudpickle import cloudpickle

from mapmill_common.capture import loading
from mapmill_common.capture.ownership import is_library
from mapmill_common.capture.pickler import CodePickler
from mapmill_common.capture.registry import current_registry


@dataclass
class Needs:
    """What some pickles need in order to load."""

    classes: dict[str, bytes] = field(default_factory=dict)
    modules: set[str] = field(default_factory=set)
    own_classes: dict[type, None] = field(default_factory=dict)


class Pickled(bytes):
    """A value, frozen as it was when it was yielded."""

    __slots__ = ()


_needs: ContextVar[Needs] = ContextVar("needs", default=Needs())  # noqa: B039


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


class ValuePickler(CodePickler):
    def __init__(self) -> None:
        super().__init__()
        self.modules = current_needs().modules
        self._reduced: dict[type, Any] = {}

    def dumps(self, value: object) -> Pickled:
        return Pickled(self.plain_bytes(value))

    def reduce_class(self, cls: type) -> Any:
        if cls not in self._reduced:
            reduced = super().reduce_class(cls)
            if not is_library(cls.__module__):
                current_needs().own_classes[cls] = None
            if reduced is not NotImplemented and reduced[0] is loading.script_class:
                reduced = _class_by_id, (self._defined(cls),)
            self._reduced[cls] = reduced
        return self._reduced[cls]

    def reduce_function(self, function: FunctionType) -> Any:
        return NotImplemented if function is _class_by_id else super().reduce_function(function)

    def _defined(self, cls: type) -> str:
        token, definitions = self.registry.token_of(cls), current_needs().classes
        if token not in definitions:
            pickler = CodePickler()
            pickler.modules = self.modules
            definitions[token] = pickler.plain_bytes(cls)
        return token


def load(file: IO[bytes], is_definition: bool = False) -> loading.Loaded:
    """Load a function or a class. Other clients and the files of 0.1.0 have these in cloudpickle's format.

    cloudpickle keeps its classes in one table for the process, so it gets the job's only for the moment.
    """
    registry, table = current_registry(), cloudpickle._DYNAMIC_CLASS_TRACKER_BY_ID
    before = set(table) if table else set()
    if registry.cloudpickled:
        table.update(registry.cloudpickled)
    try:
        return loading.load(file, is_definition)
    finally:
        for token in set(table) - before if table else ():
            if (cls := table.pop(token, None)) is not None:
                registry.cloudpickled[token] = cls
                registry.add_class(token, cls)


# Stored files name the functions below.


def _class_by_id(token: str) -> Any:
    known = current_registry().classes.get(token)
    if known is not None:
        return known
    return load(io.BytesIO(current_needs().classes[token]), is_definition=True).value


def _set_class_state(cls: type, state: Any) -> None:
    cloudpickle._class_setstate(cls, state)


def _cached(function: Callable[..., Any], parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def _module_attribute(module: str, name: str) -> Any:
    return loading.named(module, name)
