"""What a user's function can know of the task that runs it."""

import operator
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from mapmill_common.errors import UsageError

MAX_COUNTERS = 1000

_counters: ContextVar[dict[str, int] | None] = ContextVar("counters", default=None)
# Threads that a function starts inherit no context, so an executor, which runs one task at a time, uses this.
_process_counters: list[dict[str, int]] = []


@contextmanager
def running_task(counters: dict[str, int], whole_process: bool) -> Iterator[None]:
    token = _counters.set(counters)
    if whole_process:
        _process_counters.append(counters)
    try:
        yield
    finally:
        _counters.reset(token)
        if whole_process:
            _process_counters.pop()


def inside_function() -> bool:
    return bool(_process_counters) or _counters.get() is not None


def increment(name: str, by: int = 1) -> None:
    """Add to one of the job's counters. Outside a job, as in a function's unit test, it does nothing."""
    counters = _process_counters[-1] if _process_counters else _counters.get()
    if counters is None:
        return
    if name not in counters:
        if not isinstance(name, str):
            raise UsageError(f"a counter's name is text, not {type(name).__name__}")
        if len(counters) >= MAX_COUNTERS:
            raise UsageError(
                f"a task has at most {MAX_COUNTERS} counters; to count data, use reduce('count')"
            )
        counters.setdefault(name, 0)
    amount = operator.index(by)  # first, as a call inside the addition would let another thread in
    counters[name] += amount
