"""Where in a column its bytes lie. An average says little when a few items are far larger than the rest."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from mapmill_common.encoding.buffers import BYTES, TEXT, Numbers

_OFFSET_TYPES = {TEXT.id: "i8", BYTES.id: "i8", pa.string().id: "i4", pa.binary().id: "i4"}


def bytes_between(columns: Iterable[pa.Array], bounds: Numbers) -> Numbers:
    """For each bound but the last, the bytes of the items from there up to the next."""
    sizes = np.zeros(len(bounds) - 1, np.int64)
    for column in columns:
        if not len(column):
            continue
        if isinstance(column, pa.ExtensionArray):
            sizes += bytes_between([column.storage], bounds)
        elif isinstance(column, pa.FixedSizeListArray):
            sizes += bytes_between([column.values], (column.offset + bounds) * column.type.list_size)
        elif isinstance(column, pa.StructArray):
            sizes += bytes_between(map(column.field, range(column.type.num_fields)), bounds)
        elif isinstance(column, pa.ListArray | pa.LargeListArray):
            offset_type = "i4" if isinstance(column, pa.ListArray) else "i8"
            sizes += bytes_between([column.values], _offsets_at(column, bounds, offset_type))
        elif column.type.id in _OFFSET_TYPES:
            sizes += np.diff(_offsets_at(column, bounds, _OFFSET_TYPES[column.type.id]))
        else:
            sizes += np.diff(bounds) * (column.nbytes // len(column))
    return sizes


def item_bytes(column: pa.Array) -> Numbers:
    return bytes_between([column], np.arange(len(column) + 1))


def field_count(kind: pa.DataType) -> int:
    """The number of a struct's fields, including those of nested structs."""
    return sum(1 + field_count(field.type) for field in kind) if isinstance(kind, pa.StructType) else 0


def _offsets_at(column: pa.Array, places: Numbers, offset_type: str) -> Numbers:
    offsets = np.frombuffer(column.buffers()[1], offset_type, column.offset + len(column) + 1)
    return offsets[column.offset :][places].astype(np.int64, copy=False)
