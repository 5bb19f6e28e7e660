"""Checks on what users pass, made at the call rather than in a failed job."""

import operator
import reprlib
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import Any

from mapmill_common.errors import UsageError

INT32_MAX = 2**31 - 1


_ARROW_TABLES = ("Table", "RecordBatch", "RecordBatchReader")


def whole_number(name: str, value: Any, least: int, most: int = INT32_MAX) -> int:
    with suppress(TypeError):
        if not _is_bool(value) and least <= (number := operator.index(value)) <= most:
            return number
    raise UsageError(f"{name} must be a whole number from {least} to {most}, not {value!r}")


def one_of(name: str, value: Any, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise UsageError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value


def flag(name: str, value: object, advice: str = "") -> bool:
    """Accept only a bool, because a mistake such as "no" or a function would count as true."""
    if not _is_bool(value):
        raise UsageError(f"{name} must be True or False, not {value!r}" + (advice and f"; {advice}"))
    return bool(value)


def text(name: str, value: object, example: str) -> str:
    if not isinstance(value, str) or not value:
        raise UsageError(f'{name} must be text, such as "{example}", not {reprlib.repr(value)}')
    return value


def text_encoding(encoding: object) -> str | None:
    if encoding is None:
        return None
    name = text("encoding", encoding, "utf-8")
    try:
        "".encode(name)  # Unlike `codecs.lookup`, this refuses codecs such as base64.
    except (LookupError, ValueError):
        raise UsageError(f"encoding={name!r} is not an encoding that Python knows") from None
    return name


def pairs_in(data: Any) -> Iterable[Any]:
    """The items of what `from_pairs` was given."""
    if rows := _how_to_get_rows(type(data)):
        raise UsageError(
            f"from_pairs takes pairs, not a {type(data).__name__}. "
            f"For a pair from each row, write from_pairs(enumerate({rows}))"
        )
    if not isinstance(data, str | bytes | bytearray | type):
        if callable(getattr(data, "items", None)):
            return data.items()  # type: ignore[no-any-return]
        if hasattr(data, "keys") and hasattr(data, "__getitem__"):
            return ((key, data[key]) for key in data.keys())  # noqa: SIM118
        if isinstance(data, Iterable) or hasattr(data, "__getitem__"):
            return data  # type: ignore[no-any-return]
    raise UsageError(f"from_pairs takes a mapping or an iterable of pairs, not {type(data).__name__}")


def _is_bool(value: object) -> bool:
    kind = type(value)
    return kind is bool or (kind.__module__ == "numpy" and kind.__name__ in ("bool", "bool_"))


def _how_to_get_rows(kind: type) -> str | None:
    """The code that gives a data frame's rows. Classes are matched by name, to import no library."""
    for base in kind.__mro__:
        match base.__module__.partition(".")[0], base.__name__:
            case "pandas", "DataFrame":
                return 'frame.to_dict("records")'
            case "polars", "DataFrame":
                return "frame.iter_rows(named=True)"
            case "polars", "LazyFrame":
                return "frame.collect().iter_rows(named=True)"
            case "pyarrow", name if name in _ARROW_TABLES:
                return "reader.read_all().to_pylist()" if name.endswith("Reader") else "table.to_pylist()"
    return None
