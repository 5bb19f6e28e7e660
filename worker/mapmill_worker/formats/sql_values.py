"""Column types for a new table, and values in the form that a column takes without changing them."""

import math
from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal, InvalidOperation
from typing import Any
from uuid import UUID

import numpy as np
import sqlalchemy as sa
from sqlalchemy.types import TypeEngine

from mapmill_common.records.arithmetic import fixed_arithmetic
from mapmill_common.records.batch import Column
from mapmill_common.records.columns import to_python
from mapmill_common.records.kinds import CONTAINERS, classify, refusal
from mapmill_common.records.shapes import Shape, common_kind
from mapmill_worker.formats.json_text import json_texts, scalar_text

_TYPES: dict[str | None, TypeEngine[Any]] = {
    None: sa.Text(),
    "str": sa.Text(),
    "bytes": sa.LargeBinary(),
    "bool": sa.Boolean(),
    "int": sa.BigInteger(),
    "float": sa.Double(),
    "Decimal": sa.Numeric(),
    "date": sa.Date(),
    "time": sa.Time(),
    "datetime": sa.DateTime(),
    "zoned datetime": sa.DateTime(timezone=True),
    "timedelta": sa.Interval(),
    "UUID": sa.Uuid(),
    "JSON": sa.JSON(),
}
# In a column of any other type, SQLite turns text that looks like a number into a float.
_TEXT_IN_SQLITE = ("Decimal", "timedelta", "UUID", "JSON")
_NATIVE_IN_SQLITE = frozenset({str, bytes, bool, int, float})


def column_type(shape: Shape, name: str, sqlite: bool) -> TypeEngine[Any]:
    nested = shape.kinds and shape.kinds <= {kind.__name__ for kind in CONTAINERS}
    kind = "JSON" if nested else common_kind(shape, name)
    return sa.Text() if sqlite and kind in _TEXT_IN_SQLITE else _TYPES[kind]


def for_sqlite(value: Any) -> Any:
    """Datetimes are spelt as SQLite's own functions spell them, and in UTC so that they sort."""
    if isinstance(value, datetime):
        return (value if value.utcoffset() is None else value.astimezone(UTC)).isoformat(" ")
    if isinstance(value, date | time | timedelta | Decimal | UUID) or (
        type(value) is int and not _fits(value)
    ):
        return scalar_text(value)
    return value


def stored_values(column: Column, name: str, target: TypeEngine[Any], sqlite: bool) -> list[Any]:
    """What to give the driver. A value that the database would round or drop in silence is refused."""
    column, kinds = classify(column, name)
    try:
        values = to_python(column)
    except ValueError as error:
        raise refusal(name, f"holds a value that a database cannot hold exactly: {error}") from None
    if kinds & CONTAINERS and not isinstance(target, sa.ARRAY):
        texts = iter(json_texts([value for value in values if type(value) in CONTAINERS], name))
        values = [next(texts) if type(value) in CONTAINERS else value for value in values]
    elif tuple in kinds:
        values = [list(value) if type(value) is tuple else value for value in values]
    if kinds & {str, *CONTAINERS}:
        _check_text([value for value in values if type(value) is str], name, sqlite)
    if fits := _exactness_test(values, kinds, target, sqlite):
        with fixed_arithmetic():
            misfit = next((value for value in values if value is not None and not fits(value)), None)
        if misfit is not None:
            raise refusal(
                name,
                f"has the type {target}, which cannot hold {misfit!r} exactly; round or convert it first",
            )
    return _converted(values, kinds, target, sqlite)


def _converted(values: list[Any], kinds: frozenset[type], target: TypeEngine[Any], sqlite: bool) -> list[Any]:
    if isinstance(target, sa.String) and not kinds <= {str, bytes, *CONTAINERS}:
        as_text = for_sqlite if sqlite and datetime in kinds else scalar_text
        return [value if value is None or type(value) is bytes else as_text(value) for value in values]
    if sqlite:
        return values if kinds <= _NATIVE_IN_SQLITE else list(map(for_sqlite, values))
    if isinstance(target, sa.Integer) and kinds & {bool, float, Decimal}:
        return [int(value) if type(value) in (bool, float, Decimal) else value for value in values]
    return values


def _check_text(texts: list[str], name: str, sqlite: bool) -> None:
    try:
        data = "".join(texts).encode()
    except UnicodeEncodeError:
        raise refusal(name, "holds text with a lone surrogate, which a database cannot hold") from None
    if not sqlite and b"\0" in data:
        raise refusal(name, "holds text with a NUL character, which this database cannot hold")


def _exactness_test(
    values: list[Any], kinds: frozenset[type], target: TypeEngine[Any], sqlite: bool
) -> Callable[[Any], bool] | None:
    """None where every value is sure to be stored exactly, or else to be refused by the database."""
    if isinstance(target, sa.String):
        # A server would store the bytes' hexadecimal spelling.
        return (lambda value: type(value) is not bytes) if bytes in kinds and not sqlite else None
    if kinds & {datetime, time}:
        return lambda value: _holds_time(value, target, sqlite)
    if isinstance(target, sa.Float) and (sqlite or not isinstance(target, sa.REAL)):
        if kinds & {int, Decimal}:
            return lambda value: _holds_number(value, float) and (not sqlite or value == value)
    elif isinstance(target, sa.REAL):
        return lambda value: _holds_number(value, np.float32)
    if sqlite:
        plain = kinds <= {str, bytes, bool} or (kinds == {int} and _all_fit(values))
        return None if plain else _sqlite_holds
    if isinstance(target, sa.Integer) and kinds & {float, Decimal}:
        return lambda value: _has_scale(value, 0, finite=True)
    if isinstance(target, sa.Numeric) and not isinstance(target, sa.Float) and target.precision is not None:
        scale = target.scale or 0
        return lambda value: _has_scale(value, scale, finite=False)
    return None


def _fits(integer: int) -> bool:
    return -(2**63) <= integer < 2**63


def _all_fit(integers: list[int | None]) -> bool:
    return _fits(min(filter(None, integers), default=0)) and _fits(max(filter(None, integers), default=0))


def _sqlite_holds(value: Any) -> bool:
    if type(value) is float:
        return not math.isnan(value)  # It would become NULL.
    if type(value) is Decimal:
        return value.is_finite() and _holds_number(value, float)
    return type(value) is not int or _fits(value)


def _holds_number(value: Any, width: Callable[[Any], Any]) -> bool:
    """Whether it reads the same after a stay in a float of that width."""
    if type(value) not in (int, float, Decimal) or value != value:
        return True
    try:
        stored = width(value)
    except OverflowError:
        return False
    return bool(float(stored) == value or Decimal(str(stored)) == Decimal(str(value)))


def _has_scale(value: Any, scale: int, finite: bool) -> bool:
    try:
        number = Decimal(scalar_text(value))
    except InvalidOperation:
        return True
    if not number.is_finite():
        return not finite
    _, digits, exponent = number.as_tuple()
    extra = -int(exponent) - scale
    return extra <= 0 or not any(digits[-extra:])


def _holds_time(value: Any, target: TypeEngine[Any], sqlite: bool) -> bool:
    if sqlite or not isinstance(value, datetime | time):
        return True
    if getattr(value, "nanosecond", 0) or (value.tzinfo and not getattr(target, "timezone", False)):
        return False
    if isinstance(value, datetime) and isinstance(target, sa.Date | sa.Time):
        return isinstance(target, sa.Date) and value.time() == time()
    digits = getattr(target, "precision", None)
    return digits is None or not value.microsecond % 10 ** (6 - digits)
