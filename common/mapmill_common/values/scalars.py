"""Single values as a type's name and a text: how CSV fields are typed, and how SQL parameters travel."""

from collections.abc import Callable
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any
from uuid import UUID

from mapmill_common.errors import UsageError
from mapmill_common.proto.formats_pb2 import SqlValue
from mapmill_common.values.decimals import parse_decimal

_TRUTH = dict.fromkeys(("true", "t", "yes", "1"), True) | dict.fromkeys(("false", "f", "no", "0"), False)


def _parse_bool(text: str) -> bool:
    try:
        return _TRUTH[text.lower()]
    except KeyError:
        raise ValueError(text) from None


# A subclass stands before its base.
_PARSERS: dict[type, Callable[[str], Any]] = {
    str: str,
    bool: _parse_bool,
    int: int,
    float: float,
    Decimal: parse_decimal,
    datetime: datetime.fromisoformat,
    date: date.fromisoformat,
    time: time.fromisoformat,
    UUID: UUID,
    bytes: bytes.fromhex,
}
PARSERS = {kind.__name__: parse for kind, parse in _PARSERS.items()}
"""By type name. A parser refuses text with a ValueError or an ArithmeticError."""


def to_message(value: Any, name: str) -> SqlValue:
    if hasattr(value, "dtype") and hasattr(value, "tolist"):
        value = _from_array(value, name)
    if getattr(value, "nanosecond", 0):
        raise _nanoseconds(name)
    if value is None:
        return SqlValue()
    if isinstance(value, list | tuple | set | frozenset):
        return SqlValue(type="list", items=[to_message(item, name) for item in value])
    for kind in _PARSERS:
        if isinstance(value, kind):
            return SqlValue(type=kind.__name__, text=_text(value))
    raise UsageError(f"{name} is a {type(value).__name__}; pass None or one of {', '.join(PARSERS)}")


def from_message(message: SqlValue) -> Any:
    if message.type == "list":
        return [from_message(item) for item in message.items]
    return PARSERS[message.type](message.text) if message.type else None


def _from_array(value: Any, name: str) -> Any:
    # NumPy would give a time in nanoseconds as a bare integer.
    if str(value.dtype) in ("datetime64[ns]", "timedelta64[ns]"):
        coarse = value.astype(str(value.dtype).replace("[ns]", "[us]"))
        if ((coarse != value) & (value == value)).any():
            raise _nanoseconds(name)
        value = coarse
    return value.tolist()


def _nanoseconds(name: str) -> UsageError:
    return UsageError(f"{name} has nanoseconds, which would be cut off; round it to microseconds first")


def _text(value: Any) -> str:
    if isinstance(value, bytes):
        return value.hex()
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, str):
        return str.__str__(value)  # An enum's own `__str__` gives its name.
    return str(int(value) if isinstance(value, int) else value)
