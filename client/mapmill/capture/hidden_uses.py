"""What a function may reach in ways that its instructions do not show."""

import gc
from collections.abc import Iterator
from contextlib import suppress
from types import CodeType, FunctionType
from typing import Any

from mapmill.capture.modules import snapshot
from mapmill_common.capture.bytecode import uses_of
from mapmill_common.capture.ownership import is_library, is_module

_MOST_OBJECTS = 20_000


def code_within(value: Any) -> Iterator[Any]:
    """The user's functions and classes inside a library's object or class, such as a model's validators.

    The import makes that object again, with the functions in it. Their variables are still the script's.
    """
    waiting = [*vars(value).values()] if isinstance(value, type) else [value]
    seen: set[int] = set()
    for item in waiting:
        kind = type(item)
        if id(item) in seen or is_module(item) or kind is CodeType or len(seen) > _MOST_OBJECTS:
            continue
        seen.add(id(item))
        if issubclass(kind, type):
            if not is_library(item.__module__):
                yield item
        elif kind is not FunctionType:
            waiting += filter(gc.is_tracked, gc.get_referents(item))
        elif is_library(item.__globals__.get("__name__")):
            waiting += *(item.__closure__ or ()), vars(item)
        elif "<" not in item.__code__.co_filename:
            yield item


def names_in_source(module: str) -> tuple[set[str], set[str]]:
    """The own modules that a module may import, and all the names in its package's code."""
    packages, names = snapshot([module]), set()
    for _, path, text in packages[module.partition(".")[0]].files:
        with suppress(SyntaxError, ValueError):
            names |= uses_of(compile(text, path, "exec", dont_inherit=True)).names
    return set(packages), names


def library_with(name: str, value: Any, modules: dict[str, Any]) -> str | None:
    """The library from which `from library import name` has taken this very value."""
    for home, module in list(modules.items()):
        variables = object.__getattribute__(module, "__dict__") if is_module(module) else {}
        if variables.get(name) is value and is_library(home):
            return home
    return None
