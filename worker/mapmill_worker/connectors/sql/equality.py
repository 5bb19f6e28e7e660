"""Whether what a database stored is the value that was written.

The two often have different types, as when the text "1.50" goes into a column of numbers. So the written
value is read as the stored type, losing nothing, and only then compared.
"""

import json
import re
from collections import Counter
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

from dateutil import parser

from mapmill_worker.connectors.sql.databases.base import NANOSECONDS, Family
from mapmill_worker.formats.json_text import scalar_text

_NUMBER = re.compile(r"(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,3}\b)?", re.IGNORECASE)
_MONEY = re.compile(r"(-?)[^\w\s.,()-]?(-?(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d*)?)")
_CLOCK = re.compile(r"(-?)(?:(\d+) )?(\d+):(\d+)(?::(\d+)(?:\.(\d{1,6})0*)?)?")
# How PostGIS prints a shape, which holds no number in a form that could be compared.
_BINARY = re.compile("[0-9A-F]{42,}")
_NO_DAY = datetime(1, 1, 1)


def same(written: Any, stored: Any, family: Family) -> bool:
    """The caller must be under `fixed_arithmetic`, so that a user's decimal context plays no part."""
    if written is None or stored is None:
        return written is stored
    try:
        if isinstance(stored, list):
            pairs = zip(written, stored, strict=True)
            return isinstance(written, list) and all(same(one, other, family) for one, other in pairs)
        if isinstance(stored, bytes | memoryview):
            return _same_bytes(written, bytes(stored), family)
        if isinstance(written, bytes | list):
            return False
        if isinstance(stored, str):
            return _same_text(scalar_text(written), stored, family)
        if isinstance(stored, bool):
            return isinstance(written, str) or written == stored  # A boolean column cannot round text.
        if isinstance(stored, int | float | Decimal):
            return _same_number(written, stored, family)
        if isinstance(stored, date | time | timedelta):
            return _same_time(written, stored)
        if isinstance(stored, UUID):
            return UUID(str(written)) == stored
        return bool((json.loads(written) if family is Family.JSON else written) == stored)
    except (ValueError, TypeError, ArithmeticError, RecursionError):
        return False


def _same_bytes(written: Any, stored: bytes, family: Family) -> bool:
    if family is Family.NUMBER:  # A column of bits
        return written in (stored, int.from_bytes(stored))
    return stored == (written if isinstance(written, bytes) else scalar_text(written).encode())


def _same_text(written: str, stored: str, family: Family) -> bool:
    if written == stored or family in (Family.TEXT, Family.NUMBER):
        return written == stored
    if family is Family.JSON:
        return bool(_json(written) == _json(stored))
    if family is Family.OTHER:
        return written.lower() == stored  # As MariaDB prints a UUID or an address.
    # The notation is unknown, but only numbers get rounded, so each written number must still be there.
    return not _numbers(written) - _numbers(stored) or bool(_BINARY.fullmatch(stored))


def _json(text: str) -> Any:
    """Parse JSON, keeping every digit, and every field even where two share a name."""
    return json.loads(
        text,
        parse_float=Decimal,
        parse_int=Decimal,
        object_pairs_hook=lambda fields: sorted(fields, key=lambda field: field[0]),
    )


def _numbers(text: str) -> Counter[Decimal]:
    return Counter(filter(None, map(Decimal, _NUMBER.findall(text))))


def _same_number(written: Any, stored: int | float | Decimal, family: Family) -> bool:
    if isinstance(written, str):
        if family is not Family.NUMBER:
            return written == str(stored)
        money = _MONEY.fullmatch(written)
        written = Decimal((money[1] + money[2]).replace(",", "") if money else written)
    if not isinstance(written, int | float | Decimal):
        return False
    if written == stored or (written != written and stored != stored):
        return True
    # The float 0.1 is not quite a tenth, but stands for one. Every digit of a whole number counts, though.
    if isinstance(written, float):
        return isinstance(stored, Decimal) and Decimal(repr(written)) == stored
    is_whole = Decimal(written).as_tuple().exponent == 0
    return isinstance(stored, float) and not is_whole and written == Decimal(repr(stored))


def _same_time(written: Any, stored: date | time | timedelta) -> bool:
    if isinstance(written, str):
        if NANOSECONDS.search(written):
            return False
        return any(_same_time(reading, stored) for reading in _readings(written, stored))
    if getattr(written, "nanosecond", 0):
        return False
    if isinstance(stored, timedelta):
        # MariaDB has one type for a time of day and for a duration.
        if isinstance(written, time) and written.tzinfo is None:
            written = datetime.combine(_NO_DAY, written) - _NO_DAY
        return bool(written == stored)
    if not isinstance(written, time if isinstance(stored, time) else date):
        return False
    one, other = _moment(written), _moment(stored)
    apart = one.replace(tzinfo=None) - other.replace(tzinfo=None)
    if (offset := one.utcoffset()) is None:
        return not apart  # A column with a zone adds the connection's, and the clock must read the same.
    return (stored_offset := other.utcoffset()) is not None and apart == offset - stored_offset


def _moment(value: date | time) -> datetime:
    if isinstance(value, datetime):
        return value
    return datetime.combine(value, time()) if isinstance(value, date) else datetime.combine(_NO_DAY, value)


def _readings(text: str, stored: date | time | timedelta) -> list[Any]:
    """The times that the text can mean. Whether the day or the month comes first is the server's choice."""
    if isinstance(stored, timedelta):
        if not (clock := _CLOCK.fullmatch(text.strip())):
            return []
        days, hours, minutes, seconds = (int(part or 0) for part in clock.groups()[1:5])
        micros = int((clock[6] or "").ljust(6, "0"))
        span = timedelta(days, seconds, micros, minutes=minutes, hours=hours)
        return [-span if clock[1] else span]
    try:
        return [(time if isinstance(stored, time) else datetime).fromisoformat(text)]
    except ValueError:
        pass

    def zone(name: str | None, offset: int | None) -> int | None:
        if name and offset is None:
            raise ValueError(f"the offset of {name} is not known")
        return offset

    moments = [parser.parse(text, default=_NO_DAY, dayfirst=first, tzinfos=zone) for first in (False, True)]
    if isinstance(stored, time):
        return [moment.timetz() for moment in moments if moment.date() == _NO_DAY.date()]
    return moments
