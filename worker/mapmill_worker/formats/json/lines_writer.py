"""JSON lines: an object for each pair, or without keys the value itself."""

import re
from collections.abc import Iterable
from datetime import date, datetime
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from mapmill_common.encoding import buffers
from mapmill_common.encoding.batch import Batch, Column
from mapmill_common.errors import OutputError
from mapmill_common.schema.column_names import check_no_clash, has_nulls, key_columns
from mapmill_common.schema.value_types import bad_column, classify, fields_of
from mapmill_worker.formats.cells import by_key_width, cells, concatenate, constant, lines, mask, may_hold
from mapmill_worker.formats.json_text import json_texts
from mapmill_worker.formats.time_text import with_time_texts
from mapmill_worker.formats.writers import PartWriter

_SURROGATE_PAIR = re.compile("[\ud800-\udbff][\udc00-\udfff]")


class JsonlWriter(PartWriter):
    def write(self, batches: Iterable[Batch], out: BinaryIO) -> None:
        for batch in batches:
            texts = _json(batch.values, "value", is_row=True) if self.format.omit_keys else _objects(batch)
            out.write(lines([texts], ""))


def _objects(batch: Batch) -> pa.Array:
    key_names: set[str] = set()

    def render(keys: Column) -> pa.Array:
        columns = key_columns(keys)
        key_names.update(columns)
        return _members(columns, len(keys))

    head = by_key_width(batch.keys, render)
    values, kinds = classify(batch.values, "value")
    if dict not in kinds:
        tail = _members({"value": values}, len(values))
    elif isinstance(values, list) or has_nulls(values):
        values = [value if type(value) is dict else {"value": value} for value in with_time_texts(values, "")]
        check_no_clash(key_names, set().union(*values))
        tail = _dict_json(values, "value", braces=False)
    else:
        check_no_clash(key_names, values.type.names)
        tail = _members(fields_of(values, "value"), len(values))
    both = (buffers.to_numpy(pc.binary_length(head)) > 0) & (buffers.to_numpy(pc.binary_length(tail)) > 0)
    comma = "," if both.all() else pc.if_else(mask(both), constant(","), constant(""))
    return concatenate(["{", head, comma, tail, "}"])


def _members(columns: dict[str, Column], rows: int, prefix: str = "") -> pa.Array:
    """For each row, the members of its JSON object, without the braces."""
    pieces: list[pa.Array | str] = []
    for label, (name, column) in zip(json_texts(list(columns), "value"), columns.items(), strict=True):
        pieces += [
            f"{',' if pieces else ''}{_surrogates_escaped(label, name)}:",
            _json(column, prefix + name),
        ]
    return concatenate(pieces) if pieces else buffers.repeated_text("", rows)


def _json(column: Column, name: str, is_row: bool = False) -> pa.Array:
    prefix = "" if is_row else f"{name}."
    column, kinds = classify(column, name)
    if kinds == {int} or kinds == {float}:
        text = cells(column, name)
        if kinds == {float} and may_hold(text, b"n"):  # Only "nan" and "inf" have this letter.
            raise bad_column(name, "holds NaN or infinity, which JSON cannot hold; replace it with None")
    elif (
        len(kinds) == 1 and kinds <= {str, date, datetime} and (text := _unescaped(column, name)) is not None
    ):
        text = pc.binary_join_element_wise(constant('"'), text, constant('"'), constant(""))
    elif kinds == {dict} and not isinstance(column, list) and not has_nulls(column):
        text = concatenate(["{", _members(fields_of(column, name), len(column), prefix), "}"])
    else:
        values = with_time_texts(column, "" if is_row else name)
        text = (
            _dict_json(values, name, prefix)
            if kinds == {dict}
            else _json_array(json_texts(values, name), name)
        )
    return text.fill_null(constant("null")) if text.null_count else text


def _unescaped(column: Column, name: str) -> pa.Array | None:
    """The cells, or None if any needs an escape in JSON."""
    try:
        text = cells(column, name)
    except OutputError:  # A lone surrogate can still be escaped.
        return None
    data = buffers.to_offsets(text)[0]
    return None if ((data < ord(" ")) | (data == ord('"')) | (data == ord("\\"))).any() else text


def _json_array(texts: list[str], name: str) -> pa.Array:
    try:
        return buffers.text_array(texts)
    except UnicodeEncodeError:
        return buffers.text_array([_surrogates_escaped(text, name) for text in texts])


def _surrogates_escaped(text: str, name: str) -> str:
    """UTF-8 cannot hold half an emoji, but JSON has an escape for it, which is also Python's."""
    if pair := _SURROGATE_PAIR.search(text):
        raise bad_column(name, f"holds the surrogates {pair[0]!r}, which would be read back as one character")
    return text.encode(errors="backslashreplace").decode()


def _dict_json(dicts: list[dict[str, object]], name: str, prefix: str = "", braces: bool = True) -> pa.Array:
    try:
        texts = json_texts(dicts, name)
        return _json_array(texts if braces else [text[1:-1] for text in texts], name)
    except OutputError:
        # Encode again field by field, for an error that names the field at fault.
        for row in filter(None, dicts):
            for field, value in row.items():
                _json_array(json_texts([value], f"{prefix}{field}"), f"{prefix}{field}")
        raise
