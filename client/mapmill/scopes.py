"""Settings that hold inside a `with` block."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Generic, TypeVar

T = TypeVar("T")


class Scope(Generic[T]):
    """The innermost block of this thread or coroutine, or else of the main thread.

    New threads inherit no context. Without the second rule, a thread pool inside `with mm.connect()`
    would quietly run its jobs somewhere else.
    """

    def __init__(self, name: str) -> None:
        self._own: ContextVar[T | None] = ContextVar(name, default=None)
        self._main: dict[object, T] = {}

    def current(self) -> T | None:
        value = self._own.get()
        return value if value is not None else next(reversed(list(self._main.values())), None)

    @contextmanager
    def holding(self, value: T) -> Iterator[T]:
        outer, block = self._own.get(), object()
        self._own.set(value)
        if threading.current_thread() is threading.main_thread():
            self._main[block] = value
        try:
            yield value
        finally:
            self._main.pop(block, None)
            self._own.set(outer)
