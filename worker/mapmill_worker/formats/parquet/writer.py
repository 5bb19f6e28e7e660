"""Parquet with the output's shared schema, zstd and page checksums."""

from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from mapmill_common.encoding import buffers
from mapmill_common.encoding.batch import Batch
from mapmill_common.encoding.nested_arrays import leaf_types
from mapmill_common.schema.arrow_tables import arrow_schema, record_batches
from mapmill_common.schema.value_types import bad_column
from mapmill_worker.formats.writers import PartWriter

ROW_GROUP_BYTES = 16 << 20
_STRINGS = (pa.string().id, pa.binary().id)


class ParquetWriter(PartWriter):
    def write(self, batches: Iterable[Batch], out: BinaryIO) -> None:
        schema = self.schema()
        types = arrow_schema(schema)
        for field in types:
            _check_no_empty_struct(field.type, field.name)
        # The footer stays in memory, and grows with columns times row groups.
        leaves = sum(1 for dtype in types.types for _ in leaf_types(dtype))
        group_bytes = ROW_GROUP_BYTES * min(4, 1 + leaves // 1000)
        with pq.ParquetWriter(out, types, compression="zstd", write_page_checksum=True) as writer:
            for group in _row_groups(record_batches(batches, schema, types), group_bytes):
                writer.write_batch(group, row_group_size=len(group))
                del group  # to free this row group before the next is built


def _check_no_empty_struct(dtype: pa.DataType, name: str) -> None:
    if pa.types.is_struct(dtype) and not dtype.num_fields:
        raise bad_column(
            name, "holds only empty dicts, which Parquet has no type for; use None, or write JSON lines"
        )
    for at in range(dtype.num_fields):
        _check_no_empty_struct(dtype.field(at).type, name)


def _row_groups(batches: Iterable[pa.RecordBatch], group_bytes: int) -> Iterator[pa.RecordBatch]:
    """Cut by the size of each row, so that the file does not show where batches ended."""
    held: list[pa.RecordBatch] = []
    held_bytes = 0
    for batch in batches:
        sizes: Any = sum(map(_sizes, batch.columns)) + np.zeros(len(batch), np.int64)
        while len(batch):
            totals = held_bytes + sizes.cumsum()
            rows = min(int(totals.searchsorted(group_bytes)) + 1, len(batch))
            held.append(batch[:rows])
            batch, sizes, held_bytes = batch[rows:], sizes[rows:], int(totals[rows - 1])
            if held_bytes >= group_bytes:
                group, held, held_bytes = pa.concat_batches(held), [], 0
                yield group
                del group
    if held:
        yield pa.concat_batches(held)


def _sizes(array: pa.Array) -> Any:
    """About how many bytes each value takes: a NumPy array, or one number for all."""
    if array.type.id in _STRINGS:
        return 4 if array.null_count == len(array) else 4 + _lengths(pc.binary_length(array))
    if pa.types.is_struct(array.type):
        return sum(map(_sizes, array.flatten()))
    if pa.types.is_list(array.type):
        items, lengths = array.flatten(), _lengths(array.value_lengths())
        totals = np.concatenate([[0], np.broadcast_to(_sizes(items), len(items)).cumsum()])
        return 4 + np.diff(totals[lengths.cumsum()], prepend=0)
    return 8


def _lengths(lengths: pa.Array) -> buffers.Numbers:
    return buffers.to_numpy(lengths.fill_null(0) if lengths.null_count else lengths).astype(np.int64)
