"""Some columns of a Parquet file, as record batches of a bounded size."""

from collections.abc import Collection, Iterator
from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from mapmill_common.encoding.batch import BATCH_BYTES
from mapmill_worker.formats.compression import KeptOpen
from mapmill_worker.formats.parquet.batch_sizes import read_sizes

# Each column has a buffer of its own, so many columns get smaller ones.
_ALL_BUFFERS_BYTES = 32 << 20
_LEAST_BUFFER_BYTES = 256 << 10


class ParquetFile:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        opened = self._opened = self._open(None, BATCH_BYTES, "ns")
        self._metadata = opened.metadata
        self._paths: list[list[str]] = opened.reader.column_paths
        self.is_nested = any(len(path) > 1 for path in self._paths)
        self.schema: pa.Schema = opened.schema_arrow
        # Some writers leave the whole file's row count at 0, so each row group's is used.
        self.row_groups = [
            group for group in range(opened.num_row_groups) if self._metadata.row_group(group).num_rows
        ]

    def leaves(self, names: Collection[str]) -> list[int]:
        """Parquet stores each part of a nested column as a column of its own, a leaf."""
        chosen = set(names)
        return [leaf for leaf, path in enumerate(self._paths) if path[0] in chosen]

    def physical_type(self, leaf: int) -> str:
        return str(self._metadata.schema.column(leaf).physical_type)

    def batches(
        self, leaves: list[int], int96_unit: str = "ns", extra_row_bytes: int = 0
    ) -> Iterator[pa.RecordBatch]:
        """The batches' lengths do not depend on `int96_unit`, so two readings can be paired."""
        buffer_bytes = max(_LEAST_BUFFER_BYTES, _ALL_BUFFERS_BYTES // (len(leaves) or 1))
        reader = self._opened.reader
        if buffer_bytes < BATCH_BYTES or int96_unit != "ns":
            reader = self._open(self._metadata, min(buffer_bytes, BATCH_BYTES), int96_unit).reader
        for group in self.row_groups:
            first, *later = read_sizes(self._file, self._metadata, group, leaves, extra_row_bytes)
            sizes = iter(later)
            for batch in reader.iter_batches(first, [group], leaves, use_threads=False):
                reader.set_batch_size(next(sizes, first))  # pyarrow looks at this before each batch.
                yield batch

    def _open(self, metadata: pq.FileMetaData | None, buffer_bytes: int, int96_unit: str) -> pq.ParquetFile:
        return pq.ParquetFile(
            KeptOpen(self._file),
            metadata=metadata,
            buffer_size=buffer_bytes,
            pre_buffer=False,
            coerce_int96_timestamp_unit=int96_unit,
            page_checksum_verification=True,
        )
