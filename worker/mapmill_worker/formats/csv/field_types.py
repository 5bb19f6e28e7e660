"""CSV fields as the types that `types=` names: exactly, or not at all.

Python's own parsers are too lenient. They read 2024_01 as 202401, cut nanoseconds off, and take the offset
in 2024-01-01-05:00 for a time of day.
"""

import math
import re
from collections.abc import Callable
from datetime import date, datetime
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from mapmill_common.encoding.columns import to_python
from mapmill_common.values.decimals import parse_decimal
from mapmill_common.values.scalars import PARSERS

EXACT_FLOATS_END = 2.0**53
"""Below this, a float holds every whole number."""
_DAY = r"\d{4}(?:-\d\d-\d\d|\d{4}|-W\d\d-\d|W\d{3})"
_CLOCK = r"\d\d:?\d\d(?::?\d\d(?:[.,]\d{1,6}0*)?)?"
_ZONE = r" ?(?:Z|[+-]\d\d(?::?[0-5]\d(?::?[0-5]\d)?)?)"
# An hour alone takes no offset with a minus, since 10-15 more likely means a quarter past ten.
_HOUR = r"\d\d(?:Z|\+\d\d(?::?[0-5]\d)?)?"
_MOMENT = f"{_DAY}(?:[Tt _](?:{_CLOCK}(?:{_ZONE})?|{_HOUR}))?"
_FORMS = {"date": _DAY, "datetime": _MOMENT}
_is_day = re.compile(_DAY).fullmatch
_is_whole = re.compile(r"[+-]?\d+(?:\.0*)?").fullmatch
_is_moment = re.compile(_MOMENT).fullmatch

_NUMBER_FORM = "a number has a point before its decimals, and no other separator, sign of money or unit"
_EXPECTED = {
    "int": "an int has only digits, with no separator or decimals",
    "float": _NUMBER_FORM,
    "Decimal": _NUMBER_FORM,
    "bool": "a bool is true, t, yes, 1, false, f, no or 0",
    "date": "a date is written like 2024-05-31",
    "datetime": "a datetime is written like 2024-05-31T09:30:00, or with an offset after that",
}


class _Inexact(ValueError):
    """The text is well formed, but the type cannot hold its value."""


def converter(type_name: str) -> Callable[[str], Any]:
    """A parser for one field, which raises a ValueError or an ArithmeticError for a bad one."""
    if type_name == "str":
        return lambda text: text or None
    parse = _PARSERS[type_name]

    def convert(text: str) -> Any:
        if "_" in text and type_name in ("int", "float", "Decimal"):
            raise ValueError(text)
        return parse(bare) if (bare := text.strip()) else None

    return convert


def converted(texts: pa.Array, type_name: str) -> list[Any]:
    """What `converter` gives for each text. Dates are quicker when their form is checked all at once."""
    form = _FORMS.get(type_name)
    if form and pc.match_substring_regex(texts, rf"\A(?:{form})?\z").true_count == len(texts):
        parse = PARSERS[type_name]
        return [parse(text) if text else None for text in to_python(texts)]
    return list(map(converter(type_name), to_python(texts)))


def conversion_problem(column: str, text: str, type_name: str, error: Exception) -> str:
    """The problem with a field that `converter` refused."""
    reason = error if isinstance(error, _Inexact) else _EXPECTED[type_name]
    return (
        f"column {column!r} holds {text[:100]!r}, which is no {type_name} ({reason}); "
        "correct it, or leave the column out of types= and convert it in map_values"
    )


def _float(text: str) -> float:
    number = float(text)
    if 0 < abs(number) < EXACT_FLOATS_END or number != number:
        return number
    exact = parse_decimal(text)
    if (math.isinf(number) and exact.is_finite()) or (not number and exact):
        raise _Inexact("it is out of a float's range, but Decimal holds it")
    # Some languages print a large float as its shortest digits, and then zeros.
    if _is_whole(text) and int(exact) != number and exact != parse_decimal(repr(number)):
        raise _Inexact("a float would change its last digits, but int or Decimal holds it")
    return number


def _date(text: str) -> date:
    if not _is_day(text):
        raise ValueError(text)
    try:
        return date.fromisoformat(text)
    except ValueError as error:
        raise _Inexact(error) from None


def _datetime(text: str) -> datetime:
    if _is_moment(text):
        try:
            return datetime.fromisoformat(text)
        except ValueError as error:
            raise _Inexact(error) from None
    if _is_moment(re.sub(r"(?<=[.,]\d{6})\d+", "", text)):
        raise _Inexact("a datetime holds nothing finer than a microsecond")
    raise ValueError(text)


_PARSERS: dict[str, Callable[[str], Any]] = {
    "int": int,
    "float": _float,
    "Decimal": parse_decimal,
    "bool": PARSERS["bool"],
    "date": _date,
    "datetime": _datetime,
}
