"""What the client tells an executor about a captured function, apart from its bindings."""

from collections.abc import Callable
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from mapmill_common.capture.registry import SCRIPT, current_registry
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
    adds_log_handlers: bool = False
    only_looked_into: tuple[str, ...] = ()
    """The variables whose own items its code cannot change."""
    changes_nothing: bool = False


def captured_step(function: Any, _bindings: Any, known: tuple[Any, ...]) -> CapturedStep:
    return CapturedStep(function, *known)


def last(*loaded: Any) -> Any:
    return loaded[-1]


def facts(*known: Any) -> tuple[Any, ...]:
    return known


mocks: WeakValueDictionary[str, Any] = WeakValueDictionary()


def use_the_scripts_classes() -> None:
    """A mock gives and raises instances of those, which a function must know for its own."""
    registry = current_registry()
    for token, cls in list(SCRIPT.classes.items()) if registry.is_inline else ():
        if token not in registry.classes:
            registry.add_class(token, cls)
            registry.borrowed.add(cls)


def mock(token: str, variable: str) -> Any:
    """A copy of a mock would record calls where no test looks, so it works only in the test's process."""
    if token not in mocks:
        raise UsageError(f"{variable} is a mock, which cannot be sent to the workers; use local(inline=True)")
    return mocks[token]
