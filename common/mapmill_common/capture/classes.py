"""Take a class apart into an outline and attributes, and make an empty class from the outline."""

import abc
import enum
import typing
from collections.abc import Iterator
from contextlib import ExitStack
from types import GetSetDescriptorType, MemberDescriptorType
from typing import Any

from mapmill_common.capture.holders import library_metaclass
from mapmill_common.capture.ownership import is_library, is_standard

_MADE_BY_PYTHON = {
    "__module__", "__slots__", "__slotnames__", "_abc_impl", "__classdictcell__", "__firstlineno__",
    "__annotations__", "__annotate__", "__annotate_func__", "__annotations_cache__", "__type_params__",
}  # fmt: skip
_MADE_BY_ENUM = {
    "__new__", "_generate_next_value_", "_new_member_", "_use_args_", "_member_names_", "_member_map_",
    "_member_type_", "_value2member_map_", "_unhashable_values_", "_unhashable_values_map_",
    "_hashable_values_", "_value_repr_",
}  # fmt: skip
# These hooks ran in the script, with the class's body and arguments. What they did is captured.
_CREATION_HOOKS = ("__init_subclass__",)
_ENUM_HOOKS = ("__init_subclass__", "__init__")
_IMMUTABLE_TYPE, _HEAP_TYPE = 1 << 8, 1 << 9  # Py_TPFLAGS


def outline_of(cls: type) -> tuple[Any, ...]:
    """The arguments of `empty_class`: what cannot be set on a class afterwards."""
    body: dict[str, Any] = {"__module__": cls.__module__, "__qualname__": cls.__qualname__}
    if "__slots__" in vars(cls):
        slots = vars(cls)["__slots__"]
        body["__slots__"] = slots if isinstance(slots, str | dict) else tuple(slots)
    if isinstance(vars(cls).get("__dict__"), property):
        body["__dict__"] = vars(cls)["__dict__"]
    if typing.Generic in cls.__mro__:
        body["__orig_bases__"] = ()  # Without it, Generic refuses to be a base.
    if isinstance(cls, enum.EnumType):
        members: Any = cls.__members__
        body.update((name, member._value_) for name, member in members.items())
    # TypedDict's metaclass refuses the bases that it has itself chosen.
    maker = type if typing.is_typeddict(cls) else library_metaclass(cls)
    return maker, type(cls), cls.__name__, cls.__bases__, body


def empty_class(
    maker: Any, metaclass: type, name: str, bases: tuple[type, ...], body: dict[str, Any]
) -> type:
    """`maker` is the nearest metaclass that is not the user's, so none of the user's code runs."""
    with ExitStack() as restored:
        for base in {each for first in bases for each in first.__mro__ if not is_library(each.__module__)}:
            for hook in vars(base).keys() & (_ENUM_HOOKS if issubclass(base, enum.Enum) else _CREATION_HOOKS):
                restored.callback(type.__setattr__, base, hook, vars(base)[hook])
                type.__delattr__(base, hook)
        variables = maker.__prepare__(name, bases)
        for variable, value in body.items():
            variables[variable] = value
        cls: type = maker.__new__(metaclass, name, bases, variables)
        maker.__init__(cls, name, bases, variables)
        return cls


def has_outline(found: Any, _: Any, metaclass: Any, name: str, bases: Any, body: dict[str, Any]) -> bool:
    if type(found) is not metaclass or found.__bases__ != bases:
        return False
    mine = outline_of(found)[-1]
    if mine.keys() != body.keys() or mine.get("__slots__") != body.get("__slots__"):
        return False
    plain = [key for key, value in body.items() if isinstance(value, str | int)]
    return all(mine[key] == body[key] for key in plain)


def attributes_of(cls: type) -> Iterator[tuple[str, Any]]:
    """Methods come first, since loading an instance among the other attributes may call them."""
    items = [item for item in vars(cls).items() if not comes_with_the_class(cls, item[0])]
    return iter(sorted(items, key=lambda item: not hasattr(type(item[1]), "__get__")))


def comes_with_the_class(cls: Any, name: str) -> bool:
    if not isinstance(cls, type):
        return False
    if isinstance(cls, enum.EnumType) and (name in _MADE_BY_ENUM or name in cls.__members__):
        return True
    value = vars(cls)[name]
    is_slot = isinstance(value, MemberDescriptorType | GetSetDescriptorType) and value.__objclass__ is cls
    return is_slot or name in _MADE_BY_PYTHON or name in ("__dict__", "__weakref__")


def is_library_made(cls: type) -> bool:
    """As a model of Pydantic or SQLAlchemy is. Such a class is tied to its library's own registers."""
    return not is_standard(library_metaclass(cls).__module__)


def virtual_subclasses(cls: type) -> list[type]:
    references = abc._get_dump(cls)[0] if isinstance(cls, abc.ABCMeta) else ()  # type: ignore[attr-defined]
    return [found for reference in references if (found := reference())]


def class_of(holder: Any) -> type | None:
    """The class that a holder is, or is a member of."""
    return holder if isinstance(holder, type) else type(holder) if isinstance(holder, enum.Enum) else None


def is_marker(cls: type) -> bool:
    """Whether an empty instance can be good for nothing but to be compared by identity."""
    inert = {"__repr__", "__str__", "__bool__", "__doc__", "__dict__", "__weakref__", "__static_attributes__"}
    return all(
        not is_library(base.__module__)
        and not vars(base).get("__slots__")
        and vars(base).keys() <= inert | _MADE_BY_PYTHON
        for base in cls.__mro__[:-1]
    )


def is_native(cls: type) -> bool:
    return bool(cls.__flags__ & _IMMUTABLE_TYPE) or not cls.__flags__ & _HEAP_TYPE
