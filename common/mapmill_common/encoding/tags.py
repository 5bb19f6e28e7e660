"""Marks on a struct's fields, which say what it stands for. They cannot clash with users' column names."""

import pyarrow as pa

from mapmill_common.encoding.buffers import BYTES

PICKLE_MARK = {b"mapmill": b"pickle"}
"""Only `columns.to_python` can read such a struct: pickles, plain objects, or integers among floats."""
TUPLE_MARK = {b"mapmill": b"tuple"}
PICKLE_FIELD = pa.field("pickle", BYTES, metadata=PICKLE_MARK)


def is_plain_pickles(kind: pa.DataType) -> bool:
    return is_pickled(kind) and kind.num_fields == 1


def is_pickled(kind: pa.DataType) -> bool:
    return _is_marked(kind, PICKLE_MARK)


def is_tuple(kind: pa.DataType) -> bool:
    return _is_marked(kind, TUPLE_MARK)


def holds_pickles(kind: pa.DataType) -> bool:
    return is_pickled(kind) or any(holds_pickles(kind.field(i).type) for i in range(kind.num_fields))


def _is_marked(kind: pa.DataType, mark: dict[bytes, bytes]) -> bool:
    return isinstance(kind, pa.StructType) and kind.num_fields > 0 and kind.field(0).metadata == mark
