"""Tags in the metadata of a struct's fields, which say what it stands for. They cannot clash with names."""

import pyarrow as pa

from mapmill_common.encoding.buffers import BYTES

PYTHON_TAG = {b"mapmill": b"pickle"}
"""Only `columns.to_python` can read such a struct: pickles, plain objects, or integers among floats."""
TUPLE_TAG = {b"mapmill": b"tuple"}
PICKLE_FIELD = pa.field("pickle", BYTES, metadata=PYTHON_TAG)


def is_plain_pickles(kind: pa.DataType) -> bool:
    return needs_python_decoding(kind) and kind.num_fields == 1


def needs_python_decoding(kind: pa.DataType) -> bool:
    return _has_tag(kind, PYTHON_TAG)


def is_tuple(kind: pa.DataType) -> bool:
    return _has_tag(kind, TUPLE_TAG)


def any_needs_python_decoding(kind: pa.DataType) -> bool:
    return needs_python_decoding(kind) or any(
        any_needs_python_decoding(kind.field(i).type) for i in range(kind.num_fields)
    )


def _has_tag(kind: pa.DataType, tag: dict[bytes, bytes]) -> bool:
    return isinstance(kind, pa.StructType) and kind.num_fields > 0 and kind.field(0).metadata == tag
