"""What a function may reach in ways that its instructions do not show."""

import gc
from collections.abc import Iterator
from contextlib import suppress
from types import CodeType, FunctionType, ModuleType
from typing import Any

from mapmill.capture.facts import CodeFacts
from mapmill.capture.modules import loaded_own_modules, snapshot
from mapmill_common.capture.bytecode import uses_of
from mapmill_common.capture.ownership import is_library, is_module, variables_of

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


def read_by_import(module: str) -> Iterator[tuple[ModuleType, str]]:
    """The variables of the script's modules that an own module which it has not imported may read."""
    packages, names = snapshot([module]), set()
    for _, path, text in packages[module.partition(".")[0]].files:
        with suppress(SyntaxError, ValueError):
            names |= uses_of(compile(text, path, "exec", dont_inherit=True)).names
    for name, other in loaded_own_modules().items():
        if name.partition(".")[0] in packages:
            yield from ((other, each) for each in sorted(names & vars(other).keys()) if each[:2] != "__")


def library_with(name: str, value: Any, modules: dict[str, Any]) -> str | None:
    """The library from which `from library import name` has taken this very value."""
    for home, module in list(modules.items()):
        if variables_of(module).get(name) is value and is_library(home):
            return home
    return None


def reached_by_name(facts: CodeFacts, classes: list[type], modules: set[str]) -> Iterator[Any]:
    """Classes and modules that the code finds as it runs. It adds those to ship to `modules`."""
    if facts.names & {"pickle", "joblib"}:  # A file may hold an instance of any own class.
        for name, module in loaded_own_modules().items():
            found = list(vars(module).values()) if name in modules else []
            yield from (cls for cls in found if type(cls) is type and cls.__module__ == name)
    if "__subclasses__" in facts.names:
        for cls in classes:
            yield from type.__subclasses__(cls)
    if facts.imports_any:
        named = {text.partition(":")[0].strip(".") for text in facts.texts if len(text) < 200}
        named = {name for name in named if name.replace(".", "_").isidentifier()}
        modules |= named
        own = loaded_own_modules()
        meant = [name for name in own if any(f"{name}.".startswith(f"{text}.") for text in named)]
        yield from (own[name] for name in meant or own)  # A name that comes from the data may be any.
