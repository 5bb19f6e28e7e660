"""Parquet files. Each record has its own file's columns, and one for each `name=value` folder above it."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from typing import BinaryIO, cast
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from mapmill_common.records import buffers
from mapmill_common.records.batch import BATCH_BYTES, BATCH_ROWS, Column
from mapmill_common.records.columns import encode
from mapmill_common.records.marks import holds_pickles
from mapmill_common.splits import compression_of
from mapmill_worker.formats.compression import KeptOpen, decompressed
from mapmill_worker.formats.source import Source

_NULL_FOLDER = "__HIVE_DEFAULT_PARTITION__"
_PROBE_ROWS = 128


class ParquetReader:
    def read(self, source: Source) -> Iterator[Column]:
        with ExitStack() as stack:
            try:
                file = pq.ParquetFile(
                    KeptOpen(_uncompressed(source, stack)),
                    buffer_size=BATCH_BYTES,
                    pre_buffer=False,
                    page_checksum_verification=True,
                )
                yield from _records(source, file)
            except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
                if getattr(error, "errno", None) or isinstance(error, MemoryError):
                    raise  # The machine's fault and not the file's, so worth another attempt.
                raise source.error(
                    f"this is not a Parquet file, or it is cut short or damaged ({error})"
                ) from None

    def record_lines(self, source: Source) -> Iterator[int]:
        return iter(())


def _uncompressed(source: Source, stack: ExitStack) -> BinaryIO:
    source.file.seek(0)
    compression = compression_of(source.name)
    # An ending often only tells which codec the file uses inside.
    if not compression or source.file.read(4) == b"PAR1":
        return source.file
    copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    copy.writelines(decompressed(source, compression))
    return cast(BinaryIO, copy)


def _records(source: Source, file: pq.ParquetFile) -> Iterator[Column]:
    if not file.metadata.num_rows:
        return
    own = file.schema_arrow.names
    folders = {name: value for name, value in _folder_columns(source.name).items() if name not in own}
    names = list(source.format.parquet.columns) or [*own, *folders]
    for name in names:
        _check_column(source, file.schema_arrow, name, [*own, *folders])
    stored = [name for name in names if name not in folders]
    for group in range(file.num_row_groups):
        for batch in file.iter_batches(_batch_rows(file, group, stored), [group], stored, use_threads=False):
            columns = [
                _constant(folders[name], len(batch)) if name in folders else encode(batch.column(name))
                for name in names
            ]
            yield pa.StructArray.from_arrays(columns, names)


def _check_column(source: Source, schema: pa.Schema, name: str, known: list[str]) -> None:
    if name not in known:
        raise source.error(f"there is no column {name!r}; the columns are {', '.join(map(repr, known[:50]))}")
    if known.count(name) > 1:
        raise source.error(f"two columns are named {name!r}")
    if name in schema.names and holds_pickles(schema.field(name).type):
        raise source.error(f"column {name!r} is marked as holding pickles, and loading those could run code")


def _batch_rows(file: pq.ParquetFile, group: int, columns: list[str]) -> int:
    metadata = file.metadata.row_group(group)
    row_bytes = metadata.total_byte_size / max(metadata.num_rows, 1)
    if metadata.num_rows > _PROBE_ROWS:
        # The recorded size counts a repeated value once, so it can be far too small.
        probe = next(file.iter_batches(_PROBE_ROWS, [group], columns, use_threads=False))
        row_bytes = max(row_bytes, sum(encode(column).nbytes for column in probe.columns) / _PROBE_ROWS)
    return int(max(1, min(BATCH_ROWS, BATCH_BYTES // max(row_bytes, 1))))


def _folder_columns(path: bytes) -> dict[str, str | None]:
    pairs = (folder.partition("=") for folder in os.path.dirname(path).decode(errors="replace").split("/"))
    return {
        unquote(name): None if value == _NULL_FOLDER else unquote(value)
        for name, mark, value in pairs
        if name and mark
    }


def _constant(value: str | None, rows: int) -> pa.Array:
    return pa.nulls(rows, buffers.TEXT) if value is None else buffers.repeated_text(value, rows)


PARQUET = ParquetReader()
