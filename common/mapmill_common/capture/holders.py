"""Read and write the variables of modules, classes, functions and cells in one way."""

import enum
import functools
from types import CellType, FunctionType
from typing import Any

from mapmill_common.capture.ownership import is_library


class _Unset(enum.Enum):
    UNSET = enum.auto()


UNSET = _Unset.UNSET
"""The value of a variable that does not exist."""

CACHED_FUNCTION: Any = type(functools.cache(len))
FUNCTION_FIELDS = ("__defaults__", "__kwdefaults__")
_BOOKKEEPING = {
    "__abstractmethods__", "__annotate__", "__annotate_func__", "__annotations__", "__annotations_cache__",
    "__builtins__", "__doc__", "__match_args__", "__non_callable_proto_members__", "__orig_bases__",
    "__parameters__", "__protocol_attrs__", "__signature__", "__slotnames__", "__static_attributes__",
    "__type_params__", "__warningregistry__", "_field_defaults",
    "repr_running",  # Each dataclass has this set, which is empty between calls of its __repr__.
}  # fmt: skip


def read(holder: Any, name: str) -> Any:
    """A cell has one variable, which goes by the name that the code has for it."""
    if type(holder) is CellType:
        try:
            return holder.cell_contents
        except ValueError:
            return UNSET
    if type(holder) is FunctionType and name in FUNCTION_FIELDS:
        return getattr(holder, name)
    return vars(holder).get(name, UNSET)


def write(holder: Any, name: str, value: Any) -> None:
    if read(holder, name) is value:
        return
    if isinstance(holder, type):
        # The user's metaclass has seen this assignment in the script, and an enum would refuse it.
        base = type if isinstance(holder, enum.EnumType) else library_metaclass(holder)
        base.__delattr__(holder, name) if value is UNSET else base.__setattr__(holder, name, value)
    elif type(holder) is CellType:
        delattr(holder, "cell_contents") if value is UNSET else setattr(holder, "cell_contents", value)
    elif type(holder) is FunctionType and (name in FUNCTION_FIELDS or name == "__annotations__"):
        setattr(holder, name, value)
    elif value is UNSET:
        del vars(holder)[name]
    else:
        vars(holder)[name] = value


def library_metaclass(cls: type) -> Any:
    return next(base for base in type(cls).__mro__ if issubclass(base, type) and is_library(base.__module__))


def is_bookkeeping(name: str) -> bool:
    """What Python and its library note about a class or function, such as a dataclass's fields."""
    return name in _BOOKKEEPING or name.startswith(("__attrs_", "__pydantic_", "__dataclass_"))
