"""What the client tells an executor about a captured function, apart from its bindings."""

from collections.abc import Callable
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from mapmill_common.errors import UsageError


class CapturedStep(NamedTuple):
    function: Callable[..., Any]
    written: tuple[str, ...]
    """The variables that its code may set. "*" stands for any."""
    changes: tuple[str, ...]
    """The settings that its code may change."""
    draws: bool
    """Whether its code names `rng`."""
    reads_locale: bool


def captured_step(function: Any, _bindings: Any, known: tuple[Any, ...]) -> CapturedStep:
    return CapturedStep(function, *known)


def facts(*known: Any) -> tuple[Any, ...]:
    return known


mocks: WeakValueDictionary[str, Any] = WeakValueDictionary()


def mock(token: str, variable: str) -> Any:
    """A copy of a mock would record calls where no test looks, so it works only in the test's process."""
    if token not in mocks:
        raise UsageError(f"{variable} is a mock, which cannot be sent to the workers; use local(inline=True)")
    return mocks[token]
