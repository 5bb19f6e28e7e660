"""Type hints travel where they can, and otherwise as their text, so that no hint can fail a job."""

import dataclasses
import sys
import typing
from collections.abc import Callable
from types import GenericAlias
from typing import Any, NamedTuple

ALIAS: Any = getattr(typing, "TypeAliasType", None)

_PLAIN_MODULES = ("builtins", "collections.abc", "typing")


class Hint(NamedTuple):
    value: Any
    needs_libraries: bool = True
    """Whether it may make the workers import a library, which code that reads the hint might want."""

    def text(self) -> str:
        try:
            return str(getattr(self.value, "__name__", None) or self.value)
        except Exception:
            return "object"


def annotations_of(holder: Any) -> dict[str, Any]:
    if sys.version_info >= (3, 14):
        import annotationlib

        try:
            found = annotationlib.get_annotations(holder, format=annotationlib.Format.FORWARDREF)
        except Exception:  # A hint is any expression, and nothing has evaluated it before.
            found = {}
    else:
        found = (
            vars(holder).get("__annotations__", {}) if isinstance(holder, type) else holder.__annotations__
        )
    is_class = isinstance(holder, type)
    hints = found.items() if isinstance(found, dict) else ()
    return {name: value if is_plain(value) else Hint(value, is_class) for name, value in hints}


def is_plain(hint: Any) -> bool:
    """Most hints are made of the standard library's classes alone, which always travel."""
    if type(hint) is GenericAlias:
        return is_plain(hint.__origin__) and all(map(is_plain, hint.__args__))
    if isinstance(hint, type):
        return (
            hint.__module__ in _PLAIN_MODULES
            and vars(sys.modules[hint.__module__]).get(hint.__name__) is hint
        )
    return hint is None or type(hint) is str


def alias(name: str, value: Any) -> Any:
    return ALIAS(name, value, type_params=getattr(value, "__parameters__", ()))


def value_of(found: Any) -> Any:
    """The value of a `type` statement's alias."""
    try:
        return found.__value__
    except Exception:  # It is evaluated only now, and may name what only a type checker imports.
        return object


def _reduce_field(found: "dataclasses.Field[Any]") -> Any:
    slots = {name: getattr(found, name) for name in dataclasses.Field.__slots__}
    return object.__new__, (dataclasses.Field,), (None, slots | {"type": Hint(found.type)})


REDUCERS: dict[Any, Callable[[Any], Any]] = {
    typing.NewType: lambda found: (typing.NewType, (found.__name__, Hint(found.__supertype__))),
    dataclasses.Field: _reduce_field,
}
