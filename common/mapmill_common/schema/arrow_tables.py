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
from mapmill_common.schema.value_types import bad_column, classify, fields_of, items_of, positions_of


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
    dtypes = dict(zip(types.names, types.types, strict=True))
    for piece in schema.pieces(batches):
        yield pa.RecordBatch.from_arrays(
            _built(schema.present_columns(piece), dtypes, len(piece)), schema=types
        )


def _built(
    found: dict[str, Column], dtypes: dict[str, pa.DataType], rows: int, prefix: str = ""
) -> list[pa.Array]:
    """An array for each named type. Missing columns of one type share one array of nulls."""
    nulls = cache(partial(pa.nulls, rows))
    return [
        _build(found[name], dtype, prefix + name) if name in found else nulls(dtype)
        for name, dtype in dtypes.items()
    ]


def _build(column: Column, dtype: pa.DataType, name: str) -> pa.Array:
    column, kinds = classify(column, name)
    if not kinds:
        return pa.nulls(len(column), dtype)
    if pa.types.is_struct(dtype):
        return _build_struct(column, dtype, name)
    if pa.types.is_list(dtype):
        return _build_list(to_python(column, name) if tuple in kinds else column, dtype, name)
    if time in kinds and isinstance(column, list) and any(value and value.tzinfo for value in column):
        raise bad_column(name, "holds a time with a zone, which a typed column cannot hold; write it as text")
    try:
        if dtype == pa.uuid():
            return pa.ExtensionArray.from_storage(
                dtype, pa.array([value and value.bytes for value in column], dtype.storage_type)
            )
        return pa.array(column, dtype) if isinstance(column, list) else column.cast(dtype)
    except (ValueError, TypeError, OverflowError) as error:
        raise bad_column(
            name, f"holds a value that its type, {dtype}, cannot hold exactly: {error}"
        ) from None


def _build_struct(column: Column, dtype: pa.DataType, name: str) -> pa.Array:
    if not dtype.num_fields:
        return pa.array(to_python(column), dtype)
    if is_tuple(dtype):
        parts = enumerate(zip(positions_of(column, name), dtype, strict=True))
        children = [_build(part, field.type, f"{name}[{at}]") for at, (part, field) in parts]
    else:
        dtypes = {field.name: field.type for field in dtype}
        children = _built(fields_of(column, name), dtypes, len(column), f"{name}.")
    return pa.StructArray.from_arrays(children, fields=list(dtype), mask=_null_mask(column))


def _build_list(column: Column, dtype: pa.DataType, name: str) -> pa.Array:
    if isinstance(column, list):
        lengths = [len(row or ()) for row in column]
    else:
        lengths = [length or 0 for length in column.value_lengths().to_pylist()]
    offsets = pa.array(list(accumulate(lengths, initial=0)), pa.int32())
    items = _build(items_of(column), dtype.value_type, f"{name}[]")
    return pa.ListArray.from_arrays(offsets, items, type=dtype, mask=_null_mask(column))


def _null_mask(column: Column) -> pa.Array | None:
    if not has_nulls(column):
        return None
    if isinstance(column, list):
        return pa.array([value is None for value in column], pa.bool_())
    return column.is_null()
