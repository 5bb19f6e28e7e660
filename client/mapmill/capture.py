"""Freeze a function, with the variables that it uses, at the moment its step is called."""

import inspect
import re
from typing import Any, NamedTuple

from mapmill_common.errors import UsageError
from mapmill_common.pickling import FunctionPickler, collecting_needs


class Captured(NamedTuple):
    name: str
    pickle: bytes
    modules: frozenset[str]


def capture(function: Any, step: str) -> Captured:
    if not callable(function):
        raise UsageError(f"{step} takes a function, not {function!r}")
    if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
        raise UsageError(f"{step} takes a plain function, not an async one; call asyncio.run() inside it")
    name = re.sub(r"\W", "", str(getattr(function, "__name__", type(function).__name__)))[:40]
    with collecting_needs() as needs:
        try:
            return Captured(name, FunctionPickler().plain_bytes(function), frozenset(needs.modules))
        except UsageError:
            raise
        except Exception as error:
            raise UsageError(
                f"the function {name} given to {step} cannot be sent to the workers: {error}. "
                "Make connections, locks and open files inside the function, or in one with @functools.cache"
            ) from error
