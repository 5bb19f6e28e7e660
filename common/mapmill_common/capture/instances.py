"""Instances of the user's classes that `pickle` would write, and then fail to load."""

from typing import Any

from mapmill_common.capture.ownership import is_library

_HOOKS = {"__reduce__", "__reduce_ex__", "__setstate__", "__getnewargs__", "__getnewargs_ex__"}


def trips_pickle(cls: Any) -> bool:
    """Loading calls `__getattr__` on an object that is still empty, and `__new__` without its arguments."""
    own = {name: item for base in _own_bases(cls) for name, item in vars(base).items()}
    if (
        not own
        or not _HOOKS.isdisjoint(own)
        or hasattr(cls, "__setstate__")
        or cls.__reduce__ is not object.__reduce__
    ):
        return False
    return cls.__reduce_ex__ is object.__reduce_ex__ and ("__getattr__" in own or _new_takes_arguments(cls))


def reduce_instance(value: Any) -> Any:
    reduced: Any = object.__reduce_ex__(value, 5)
    make, arguments, *rest = reduced
    return new if _new_takes_arguments(type(value)) else make, arguments, *rest, set_state


def new(cls: Any, *arguments: Any) -> Any:
    base: Any = next(base for base in cls.__mro__ if is_library(base.__module__))
    return base.__new__(cls, *arguments)


def set_state(value: Any, state: Any) -> None:
    for attributes in state if isinstance(state, tuple) else [state]:
        for name, item in (attributes or {}).items():
            object.__setattr__(value, name, item)


def _own_bases(cls: type) -> list[type]:
    return [base for base in cls.__mro__ if not is_library(base.__module__)]


def _new_takes_arguments(cls: type) -> bool:
    make: Any = cls.__new__
    is_own = hasattr(make, "__code__") and not is_library(make.__module__)
    return is_own and make.__code__.co_argcount - len(make.__defaults__ or ()) > 1
