"""Settings that hold inside a `with` block."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any, Generic, TypeVar

from mapmill_common.errors import UsageError

T = TypeVar("T")

# True where the context was inherited, as in coroutines and `asyncio.to_thread`. False in a new thread.
_inherited: ContextVar[bool] = ContextVar("inherited", default=False)
_inherited.set(True)


class Scope(Generic[T]):
    """A value set by the innermost `with` block of this thread or coroutine, or else of the main thread.

    New threads inherit no context. Without the fallback, a thread pool inside `with mm.connect()`
    would quietly run its jobs somewhere else. A coroutine's block is a fallback only for new threads,
    since code that inherited its context from inside the block has the value already.
    """

    def __init__(self, name: str) -> None:
        self._name = name
        self._own: ContextVar[T | None] = ContextVar(name, default=None)
        self._main: dict[object, tuple[Any, T]] = {}
        """The main thread's open blocks, each with the asyncio task that entered it, or None."""

    def current(self) -> T | None:
        value = self._own.get()
        if value is not None or not self._main:
            return value
        innermost = dict(list(self._main.values()))
        outside_tasks = innermost.pop(None, None)
        if not innermost or _inherited.get() or _running_task():
            return outside_tasks
        (task, value), *others = innermost.items()
        if any(other != value for _, other in others) or _may_serve_another_task(task):
            raise UsageError(
                f"this thread cannot tell which coroutine's `with` block sets its {self._name}. "
                "Run the action with asyncio.to_thread, which passes the block on"
            )
        return value

    @contextmanager
    def holding(self, value: T) -> Iterator[T]:
        outer, block = self._own.get(), object()
        self._own.set(value)
        if threading.current_thread() is threading.main_thread():
            self._main[block] = _running_task(), value
        try:
            yield value
        finally:
            self._main.pop(block, None)
            self._own.set(outer)


def _running_task() -> Any:
    # A script that has not imported asyncio runs no task, and should not pay for the import.
    with suppress(KeyError, AttributeError, RuntimeError):
        return sys.modules["asyncio"].current_task()
    return None


def _may_serve_another_task(task: Any) -> bool:
    """The threads of `run_in_executor(None, ...)` belong to the loop, and work for any of its tasks."""
    of_loop = threading.current_thread().name.startswith("asyncio_")
    return of_loop and len(sys.modules["asyncio"].all_tasks(task.get_loop())) > 1
