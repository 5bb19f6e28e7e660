"""Arrow's times as ISO 8601 text, with the nanoseconds that would be lost on the way through Python."""

from itertools import islice
from typing import Any

import pyarrow as pa

from mapmill_common.encoding import buffers
from mapmill_common.encoding.batch import Column
from mapmill_common.encoding.columns import to_python
from mapmill_common.encoding.nanoseconds import (
    counts_nanoseconds,
    holds_nanoseconds,
    in_microseconds,
    nanoseconds_of,
)
from mapmill_common.encoding.nested_arrays import in_common_form
from mapmill_common.encoding.tags import is_tuple, needs_python_decoding

_MICROSECONDS_END = len("00:00:00.000000")
_DAY_END = len("1970-01-01T")


def duration_text(nanoseconds: int) -> str:
    whole, fraction = divmod(abs(nanoseconds), 10**9)
    seconds = f"{whole}.{fraction:09}".rstrip("0").rstrip(".")
    return f"{'-' if nanoseconds < 0 else ''}PT{seconds}S"


def time_texts(times: pa.Array, name: str) -> list[str | None]:
    """The text of timestamps in any unit, or of times of day or durations in nanoseconds."""
    kind = times.type
    if pa.types.is_duration(kind):
        return [
            None if ticks is None else duration_text(ticks) for ticks in times.view(buffers.INT).to_pylist()
        ]
    if not counts_nanoseconds(kind):
        return [moment and moment.isoformat() for moment in to_python(times, name)]
    extra = nanoseconds_of(times)
    is_moment = pa.types.is_timestamp(kind)
    coarse = to_python(in_microseconds(times), name)
    end = _MICROSECONDS_END + (_DAY_END if is_moment else 0)
    texts = []
    for moment, nanoseconds in zip(coarse, extra.tolist(), strict=True):
        text = moment and moment.isoformat(timespec="microseconds" if nanoseconds else "auto")
        texts.append(f"{text[:end]}{nanoseconds:03}{text[end:]}" if nanoseconds else text)
    return texts


def with_time_texts(column: Column, name: str) -> list[Any]:
    """As `to_python`, but each time in nanoseconds, at any depth, is already text."""
    if isinstance(column, list) or needs_python_decoding(column.type) or not holds_nanoseconds(column.type):
        return to_python(column, name)
    column = in_common_form(column)
    kind = column.type
    if counts_nanoseconds(kind):
        return time_texts(column, name)
    if not isinstance(kind, pa.StructType):
        items = iter(with_time_texts(column.flatten(), name))
        sizes = column.value_lengths().to_pylist()
        return [None if size is None else list(islice(items, size)) for size in sizes]
    rows = zip(*(with_time_texts(child, name) for child in column.flatten()), strict=True)
    values = rows if is_tuple(kind) else (dict(zip(kind.names, row, strict=True)) for row in rows)
    return [
        value if valid else None for value, valid in zip(values, column.is_valid().to_pylist(), strict=True)
    ]
