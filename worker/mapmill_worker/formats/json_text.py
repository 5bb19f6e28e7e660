"""Values as JSON text, and as the plain text that stands in for what JSON has no type for."""

import json
from collections.abc import Callable, Set
from datetime import date, time, timedelta
from decimal import Decimal
from itertools import chain
from typing import Any
from uuid import UUID

from mapmill_common.schema.value_types import bad_column, check_names, classify, plain
from mapmill_common.values.decimals import DEFAULTS
from mapmill_worker.formats.time_text import duration_text

_BETWEEN = "\0between\0"
_BETWEEN_JSON = f",{json.dumps(_BETWEEN)},"


def scalar_text(value: Any) -> str:
    """The text of a value that `plain` gave. Dates, times and durations are ISO 8601."""
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        microseconds = (value.days * 86_400 + value.seconds) * 10**6 + value.microseconds
        return duration_text(microseconds * 1000 + getattr(value, "nanoseconds", 0))
    # Python refuses to print an integer of some thousands of digits, but not the equal Decimal.
    if type(value) is Decimal or (type(value) is int and value.bit_length() > 64):
        return DEFAULTS.to_sci_string(value)
    return str(value)


def json_texts(values: list[Any], name: str) -> list[str]:
    """Each value as compact JSON on one line, with letters of all scripts unescaped."""
    if not values:
        return []
    encode = _encoder(name)
    # One call for the batch is several times as fast as one for each value.
    spaced = [_BETWEEN] * (2 * len(values) - 1)
    spaced[::2] = values
    try:
        texts = encode(spaced)[1:-1].split(_BETWEEN_JSON)
    except (ValueError, TypeError, RecursionError) as error:
        raise bad_column(
            name, f"holds a value that JSON cannot hold, such as NaN or infinity ({error})"
        ) from None
    _check_field_names(values, name)
    return texts if len(texts) == len(values) else list(map(encode, values))


def with_json_texts(values: list[Any], kinds: Set[type], name: str) -> list[Any]:
    """The values, with each one of these kinds replaced by its JSON text."""
    texts = iter(json_texts([value for value in values if type(value) in kinds], name))
    return [next(texts) if type(value) in kinds else value for value in values]


def _encoder(name: str) -> Callable[[Any], str]:
    def substitute(value: Any) -> Any:
        value = plain(value, name)
        if isinstance(value, bytes):
            raise bad_column(
                name, "holds bytes, which JSON cannot hold; use .decode() or .hex(), or write Parquet"
            )
        return scalar_text(value) if isinstance(value, date | time | timedelta | Decimal | UUID) else value

    return json.JSONEncoder(
        ensure_ascii=False, allow_nan=False, check_circular=False, separators=(",", ":"), default=substitute
    ).encode


def _check_field_names(values: list[Any], name: str) -> None:
    """Refuse keys that are not text, at any depth: `json` would turn 1 and "1" into one name."""
    while values:
        values, kinds = classify(values, name)
        dicts = [value for value in values if type(value) is dict] if dict in kinds else []
        lists = [value for value in values if type(value) in (list, tuple)] if kinds & {list, tuple} else []
        check_names(dict.fromkeys(chain.from_iterable(dicts)), name)
        values = [*chain.from_iterable(map(dict.values, dicts)), *chain.from_iterable(lists)]
