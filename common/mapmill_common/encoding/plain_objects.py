"""Objects that are no more than a class and its fields, as most dataclasses and named tuples are.

For these alone, taking the fields out and putting them back is sure to give what a pickle would.
"""

from collections import deque
from itertools import repeat
from types import GetSetDescriptorType
from typing import Any

import cloudpickle

from mapmill_common.capture.registry import current_registry

_PICKLING_HOOKS = {"__reduce__", "__reduce_ex__", "__getstate__", "__setstate__", "__getnewargs_ex__"}
# With any of these attributes, a class takes part in its own pickling or would notice a copy.
_HOOKS = _PICKLING_HOOKS | {"__getattr__", "__getattribute__", "__del__", "__class__"}
_NATIVE_TYPE = 1 << 8  # Py_TPFLAGS_IMMUTABLETYPE


class _Plain:
    pass


def fields_kind(cls: type) -> type | None:
    """`dict` for a plain object, `tuple` for a named tuple, and None for anything else."""
    bases = [base for base in cls.__mro__ if base is not object and base is not tuple]
    if not bases or cls in cloudpickle.Pickler.dispatch_table or cls in current_registry().constant_classes:
        return None
    if any(base.__flags__ & _NATIVE_TYPE or not _HOOKS.isdisjoint(vars(base)) for base in bases):
        return None
    if issubclass(cls, tuple):
        made_by = getattr(cls.__new__, "__module__", None) or ""
        is_named = bases == [cls] and made_by.startswith("namedtuple_") and not cls.__dictoffset__
        return tuple if is_named else None
    has_only_a_dict = cls.__dictoffset__ and cls.__basicsize__ == _Plain.__basicsize__
    return dict if has_only_a_dict and all(map(_is_made_plainly, bases)) else None


def _is_made_plainly(base: type) -> bool:
    own = vars(base)
    if "__new__" in own or "__getnewargs__" in own or own.get("__slots__"):
        return False
    return "__dict__" not in own or type(own["__dict__"]) is GetSetDescriptorType


def snapshot(value: Any) -> Any:
    """A plain object's shallow copy."""
    copy = object.__new__(type(value))
    copy.__dict__.update(value.__dict__)
    return copy


def taken_apart(values: list[Any]) -> list[Any]:
    return list(map(tuple if isinstance(values[0], tuple) else vars, values))


def put_together(cls: type, fields: list[Any]) -> list[Any]:
    if issubclass(cls, tuple):
        return list(map(tuple.__new__, repeat(cls), fields))
    values = list(map(object.__new__, repeat(cls, len(fields))))
    deque(map(object.__setattr__, values, repeat("__dict__"), fields), 0)
    return values
