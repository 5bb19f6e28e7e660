"""Pairs as real Arrow values, with no pickles among them: exact, or an error that names the column."""

from collections.abc import Iterable, Iterator
from datetime import time
from functools import cache, partial
from itertools import accumulate

import pyarrow as pa

from mapmill_common.encoding.batch import Batch, Column
from mapmill_common.encoding.columns import to_python
from mapmill_common.encoding.tags import any_needs_python_decoding, is_tuple
from mapmill_common.schema.column_names import has_nulls
from mapmill_common.schema.infer import arrow_type, shape_of
from mapmill_common.schema.output_schema import Depth, Schema
from mapmill_common.schema.value_types import classify, fields_of, items_of, positions_of, refusal


def to_arrow_array(column: Column, name: str) -> pa.Array:
    """Dicts and tuples become structs. An array that holds no pickles is returned as it is."""
    if not isinstance(column, list) and not any_needs_python_decoding(column.type):
        return column
    column, _ = classify(column, name)
    return _build(column, arrow_type(shape_of(column, name), name, large=True), name)


def to_table(batches: Iterable[Batch], omit_keys: bool) -> pa.Table:
    filled = [batch for batch in batches if len(batch)]
    schema = Schema(omit_keys, Depth.NESTED_KINDS)
    for batch in filled:
        schema.add(batch)
    types = arrow_schema(schema)
    return pa.Table.from_batches(record_batches(filled, schema, types), types)


def arrow_schema(schema: Schema) -> pa.Schema:
    return pa.schema([(name, arrow_type(shape, name, large=False)) for name, shape in schema.shapes.items()])


def record_batches(batches: Iterable[Batch], schema: Schema, types: pa.Schema) -> Iterator[pa.RecordBatch]:
    forms = dict(zip(types.names, types.types, strict=True))
    for piece in schema.pieces(batches):
        yield pa.RecordBatch.from_arrays(
            _built(schema.present_columns(piece), forms, len(piece)), schema=types
        )


def _built(
    found: dict[str, Column], forms: dict[str, pa.DataType], rows: int, prefix: str = ""
) -> list[pa.Array]:
    """An array for each form. Those of one type that were not found share their nulls."""
    nulls = cache(partial(pa.nulls, rows))
    return [
        _build(found[name], form, prefix + name) if name in found else nulls(form)
        for name, form in forms.items()
    ]


def _build(column: Column, form: pa.DataType, name: str) -> pa.Array:
    column, kinds = classify(column, name)
    if not kinds:
        return pa.nulls(len(column), form)
    if pa.types.is_struct(form):
        return _build_struct(column, form, name)
    if pa.types.is_list(form):
        return _build_list(to_python(column, name) if tuple in kinds else column, form, name)
    if time in kinds and isinstance(column, list) and any(value and value.tzinfo for value in column):
        raise refusal(name, "holds a time with a zone, which a typed column cannot hold; write it as text")
    try:
        if form == pa.uuid():
            return pa.ExtensionArray.from_storage(
                form, pa.array([value and value.bytes for value in column], form.storage_type)
            )
        return pa.array(column, form) if isinstance(column, list) else column.cast(form)
    except (ValueError, TypeError, OverflowError) as error:
        raise refusal(name, f"holds a value that its type, {form}, cannot hold exactly: {error}") from None


def _build_struct(column: Column, form: pa.DataType, name: str) -> pa.Array:
    if not form.num_fields:
        return pa.array(to_python(column), form)
    if is_tuple(form):
        parts = enumerate(zip(positions_of(column, name), form, strict=True))
        children = [_build(part, field.type, f"{name}[{at}]") for at, (part, field) in parts]
    else:
        forms = {field.name: field.type for field in form}
        children = _built(fields_of(column, name), forms, len(column), f"{name}.")
    return pa.StructArray.from_arrays(children, fields=list(form), mask=_null_mask(column))


def _build_list(column: Column, form: pa.DataType, name: str) -> pa.Array:
    if isinstance(column, list):
        lengths = [len(row or ()) for row in column]
    else:
        lengths = [length or 0 for length in column.value_lengths().to_pylist()]
    offsets = pa.array(list(accumulate(lengths, initial=0)), pa.int32())
    items = _build(items_of(column), form.value_type, f"{name}[]")
    return pa.ListArray.from_arrays(offsets, items, type=form, mask=_null_mask(column))


def _null_mask(column: Column) -> pa.Array | None:
    if not has_nulls(column):
        return None
    return (
        pa.array([value is None for value in column], pa.bool_())
        if isinstance(column, list)
        else column.is_null()
    )
