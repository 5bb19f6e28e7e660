"""Objects that are told apart by identity and never change, such as `LOW = Level("low")`.

Each step has its own copy of other objects. These stay themselves in every step, so that a lookup finds them.
"""

from types import FunctionType
from typing import Any

from mapmill_common.capture import loading
from mapmill_common.capture.bytecode import uses_of
from mapmill_common.capture.ownership import is_library
from mapmill_common.capture.pickler import has_changed
from mapmill_common.capture.registry import SCRIPT, new_token

# The script keeps each constant for good, so a table of objects must not pass for constants.
_MOST_OF_A_CLASS = 256
_FIELD_TYPES = (type(None), bool, int, float, str)
_HOOKS = {
    "__eq__",
    "__new__",
    "__slots__",
    "__getattr__",
    "__reduce__",
    "__reduce_ex__",
    "__getstate__",
    "__setstate__",
}


def can_have_constants(cls: type) -> bool:
    bases = cls.__mro__[:-1]
    if not bases or any(is_library(base.__module__) or not _HOOKS.isdisjoint(vars(base)) for base in bases):
        return False
    methods = (item for base in bases for name, item in vars(base).items() if name != "__init__")
    return not any(uses_of(item.__code__).stores for item in methods if type(item) is FunctionType)


def as_constant(value: Any, written: set[str]) -> Any:
    """Its reduction, if it is one. `written` has the attributes that the step is known to set."""
    fields, cls = dict(vars(value)), type(value)
    is_small = all(type(item) in _FIELD_TYPES and len(str(item)) < 200 for item in fields.values())
    if not fields or not is_small or "*" in written or not written.isdisjoint(fields):
        return None
    known = SCRIPT.reductions.get(id(value))
    if not known or has_changed(value, known):
        if SCRIPT.constant_classes[cls] >= _MOST_OF_A_CLASS:
            return None
        SCRIPT.constant_classes[cls] += 1
        SCRIPT.objects[token := new_token()] = value
        known = SCRIPT.reductions[id(value)] = loading.sentinel, (token, cls, fields, True)
    return loading.sentinel, known[1][:3]
