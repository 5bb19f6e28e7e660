"""`map_batches`: a user's function from Arrow arrays to Arrow arrays."""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from time import perf_counter
from typing import Any

import numpy as np
import pyarrow as pa

from mapmill_common.blocks.rows import from_batch, to_batch, windows
from mapmill_common.encoding import columns
from mapmill_common.encoding.batch import BATCH_ROWS, Batch
from mapmill_common.encoding.tags import needs_python_decoding
from mapmill_common.errors import UsageError
from mapmill_common.schema.arrow_tables import to_arrow_array
from mapmill_worker.attempt import Attempt

_CALL_BYTES = 8 << 20


def map_batches(
    batches: Iterable[Batch], function: Callable[[Any, Any], Any], size: int, attempt: Attempt
) -> Iterator[Batch]:
    size = size or BATCH_ROWS
    for batch in _joined(batches):
        keys, values = to_arrow_array(batch.keys, "key"), to_arrow_array(batch.values, "value")
        for start in range(0, len(batch), size):
            started = perf_counter()
            result = function(keys[start : start + size], values[start : start + size])
            attempt.stats.function_seconds += perf_counter() - started
            yield from _result_batches(result)


def _joined(batches: Iterable[Batch]) -> Iterator[Batch]:
    """Join small batches of the same type, since each call of the function has a fixed cost."""
    for _, alike in groupby(map(from_batch, batches), lambda rows: rows.schema):
        yield from map(to_batch, windows(alike, _CALL_BYTES, keyed=False))


def _result_batches(result: Any) -> Iterator[Batch]:
    if not isinstance(result, tuple | list) or len(result) != 2:
        raise UsageError(f"a map_batches function must `return keys, values`, not {type(result).__name__}")
    keys, values = map(_array, result)
    if len(keys) != len(values):
        raise UsageError(f"a map_batches function returned {len(keys)} keys but {len(values)} values")
    whole = Batch(_as_tuples(keys), values)
    for start in range(0, len(whole), BATCH_ROWS):
        yield whole.cut(start, start + BATCH_ROWS)


def _array(column: Any) -> pa.Array:
    if isinstance(column, pa.Table | pa.RecordBatch):
        column = column.to_struct_array()
    if isinstance(column, pa.ChunkedArray):
        column = column.combine_chunks()
    if isinstance(column, np.ndarray):
        column = column.tolist() if column.dtype == object else pa.array(column)  # Arrow would retype objects
    if not isinstance(column, pa.Array | list):
        raise UsageError(f"a map_batches function must return two Arrow arrays, not {type(column).__name__}")
    # A copy, since an array may be a view of memory that the function refills.
    return pa.concat_arrays([columns.encode(column)])


def _as_tuples(keys: pa.Array) -> pa.Array:
    """A dict cannot be a key, so among keys a struct stands for a tuple."""
    if not isinstance(keys.type, pa.StructType) or needs_python_decoding(keys.type):
        return keys
    children = [_as_tuples(columns.encode(child)) for child in keys.flatten()]
    return columns.tuple_column(children, keys.is_null())
