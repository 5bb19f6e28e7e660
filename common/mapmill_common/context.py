"""What a user's function can know of the task that runs it."""

import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import TYPE_CHECKING

from mapmill_common.errors import UsageError

if TYPE_CHECKING:
    from numpy.random import Generator

MAX_COUNTERS = 1000


class RunningTask:
    def __init__(self) -> None:
        self.counters: dict[str, int] = {}
        self.generator: Callable[[], Generator] | None = (
            None  # There is none while the task's functions load.
        )


_task: ContextVar[RunningTask | None] = ContextVar("task", default=None)
# An executor runs one task at a time, and lists it here for a function's threads, which inherit no context.
_process_task: list[RunningTask] = []


@contextmanager
def running_task(task: RunningTask, whole_process: bool) -> Iterator[None]:
    token = _task.set(task)
    if whole_process:
        _process_task.append(task)
    try:
        yield
    finally:
        _task.reset(token)
        if whole_process:
            _process_task.pop()


def inside_function() -> bool:
    return bool(_process_task) or _task.get() is not None


def rng() -> "Generator":
    """This step's NumPy generator in this task: the same draws in each attempt, and others in each task.

    `options(seed=...)` sets it. Outside a job, as in a function's unit test, there is one for the process.
    """
    task = _process_task[-1] if _process_task else _task.get()
    return task.generator() if task and task.generator else _outside_a_job()


@cache
def _outside_a_job() -> "Generator":
    from numpy.random import default_rng

    return default_rng(0)


def increment(name: str, by: int = 1) -> None:
    """Add to one of the job's counters. Outside a job, as in a function's unit test, it does nothing."""
    task = _process_task[-1] if _process_task else _task.get()
    if task is None:
        return
    counters = task.counters
    if name not in counters:
        if not isinstance(name, str):
            raise UsageError(f"a counter's name is text, not {type(name).__name__}")
        if len(counters) >= MAX_COUNTERS:
            raise UsageError(
                f"a task has at most {MAX_COUNTERS} counters; to count data, use reduce('count')"
            )
        counters.setdefault(name, 0)
    amount = operator.index(by)  # before `+=`, where a call could let another thread in
    counters[name] += amount
