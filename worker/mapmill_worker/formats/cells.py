"""Columns as text, one cell for each value, and the lines that are joined from them."""

from collections.abc import Callable, Sequence
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mapmill_common.encoding import buffers
from mapmill_common.encoding.batch import Column
from mapmill_common.encoding.buffers import TEXT
from mapmill_common.encoding.columns import native_column, to_python
from mapmill_common.schema.value_types import CONTAINERS, bad_column, classify
from mapmill_worker.formats.json_text import scalar_text, with_json_texts
from mapmill_worker.formats.time_text import time_texts, with_time_texts


def cells(column: Column, name: str) -> pa.Array:
    """Numbers as Python prints them, dates in ISO 8601, containers as JSON, and None as null."""
    column, kinds = classify(column, name)
    if bytes in kinds:
        raise bad_column(name, "holds bytes, which are not text; use .decode() or .hex(), or write Parquet")
    if not kinds:
        return pa.nulls(len(column), TEXT)
    if kinds == {str}:
        return text_array(column, name) if isinstance(column, list) else column
    if kinds <= {datetime, time, timedelta} and not isinstance(column, list):
        return pa.array(time_texts(column, name), TEXT)
    if len(kinds) == 1 and (text := _by_kernel(column, *kinds)) is not None:
        return text
    values = with_time_texts(column, name)
    if kinds & CONTAINERS:
        values = with_json_texts(values, CONTAINERS, name)
    if not kinds <= CONTAINERS:
        values = [None if value is None else scalar_text(value) for value in values]
    return text_array(values, name)


def text_array(texts: list[Any], name: str) -> pa.Array:
    try:
        return pa.array(texts, TEXT) if None in texts else buffers.text_array(texts)
    except UnicodeEncodeError as error:
        around = error.object[max(0, error.start - 20) : error.start + 20]
        raise bad_column(name, f"holds a lone surrogate, which UTF-8 cannot hold, in {around!r}") from None


def _by_kernel(column: Column, kind: type) -> pa.Array | None:
    if kind not in (int, float, bool, date):
        return None
    array = column
    if isinstance(column, list):
        array = pa.array(column, pa.date32()) if kind is date else native_column(column)
    if array is None:
        return None
    if kind is bool:
        return pc.if_else(array, constant("True"), constant("False"))
    return _floats(array) if kind is float else array.cast(TEXT)


def _floats(array: pa.Array) -> pa.Array:
    """Arrow finds the same digits as `repr`, but writes no ".0" and turns to exponents at other sizes."""
    numbers = array.to_numpy(zero_copy_only=False)
    text = array.cast(TEXT)
    usual = (np.abs(numbers) >= 1e-4) & (np.abs(numbers) < 1e10) | (numbers == 0)
    whole = usual & (numbers == np.trunc(np.where(usual, numbers, 0)))
    if whole.any():
        text = pc.if_else(mask(whole), concatenate([text, ".0"]), text)
    if not usual.all():
        others = [
            None if number is None else repr(number) for number in array.filter(mask(~usual)).to_pylist()
        ]
        text = pc.replace_with_mask(text, mask(~usual), pa.array(others, TEXT))
    return text


def mask(flags: buffers.Numbers) -> pa.Array:
    return buffers.from_numpy(flags.view(np.int8)).cast(pa.bool_())


@lru_cache(maxsize=256)
def constant(text: str) -> pa.Scalar:
    return buffers.text_array([text])[0]


def concatenate(pieces: Sequence[pa.Array | str], between: str = "") -> pa.Array:
    """Join the pieces row by row. A null counts as empty."""
    columns = [constant(piece) if isinstance(piece, str) else piece for piece in pieces]
    return pc.binary_join_element_wise(*columns, constant(between), null_handling="replace")


def by_key_width(keys: Column, render: Callable[[Column], pa.Array]) -> pa.Array:
    """Render keys with equally many parts together, so that none gets empty fields from its neighbours."""
    keys, kinds = classify(keys, "key")
    if tuple not in kinds or not (isinstance(keys, list) or keys.null_count):
        return render(keys)
    keys = to_python(keys)
    widths = np.array([len(key) if type(key) is tuple else -1 for key in keys])
    groups = [np.flatnonzero(widths == width) for width in np.unique(widths)]
    rendered = pa.concat_arrays([render([keys[row] for row in rows.tolist()]) for rows in groups])
    return rendered.take(buffers.from_numpy(np.argsort(np.concatenate(groups))))


def lines(columns: Sequence[pa.Array], delimiter: str) -> memoryview:
    pieces = [piece for column in columns for piece in (column, delimiter)]
    return buffers.to_offsets(concatenate([*pieces[:-1], "\n"]))[0].data


def may_hold(texts: pa.Array, characters: bytes) -> bool:
    """Whether any cell has one of the bytes. One scan of the buffer is faster than a search per cell."""
    data = bytes(buffers.to_offsets(texts)[0].data)
    return any(character in data for character in characters)
