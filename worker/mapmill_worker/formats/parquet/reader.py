"""Parquet files. Each record has its own file's columns, and one for each `name=value` folder above it."""

import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import islice
from typing import BinaryIO, cast

import pyarrow as pa

from mapmill_common.blocks.rows import Rows, make_rows, slices, windows
from mapmill_common.encoding import buffers
from mapmill_common.encoding.batch import BATCH_BYTES, Column
from mapmill_common.encoding.columns import encode
from mapmill_common.encoding.tags import any_needs_python_decoding
from mapmill_common.encoding.unfit_values import UnfitValue
from mapmill_common.splits import compression_of
from mapmill_worker.formats.compression import decompressed
from mapmill_worker.formats.file_range import FileSource
from mapmill_worker.formats.folder_columns import folder_columns
from mapmill_worker.formats.parquet.batch_sizes import batch_bytes
from mapmill_worker.formats.parquet.batches import ParquetFile
from mapmill_worker.formats.parquet.int96 import exact_batches
from mapmill_worker.formats.readers import Reader


class ParquetReader(Reader):
    def read(self, source: FileSource) -> Iterator[Column]:
        with ExitStack() as stack:
            try:
                yield from _records(source, ParquetFile(_uncompressed(source, stack)))
            except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
                if getattr(error, "errno", None) or isinstance(error, MemoryError):
                    raise  # The machine's fault and not the file's, so worth another attempt.
                raise source.error(
                    f"this is not a Parquet file, or it is cut short or damaged ({error})"
                ) from None


def _uncompressed(source: FileSource, stack: ExitStack) -> BinaryIO:
    source.file.seek(0)
    compression = compression_of(source.name)
    # An ending often only tells which codec the file uses inside.
    if not compression or source.file.read(4) == b"PAR1":
        return source.file
    copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    copy.writelines(decompressed(source, compression))
    return cast(BinaryIO, copy)


def _records(source: FileSource, file: ParquetFile) -> Iterator[Column]:
    if not file.row_groups:
        return
    known = Counter(file.schema.names)
    folders = {name: value for name, value in folder_columns(source.name).items() if name not in known}
    known.update(folders.keys())
    names = list(source.format.parquet.columns or known)
    for name in names:
        _check_name(source, name, known)
    if file.is_nested:
        for name in names:
            if name not in folders:
                _check_type(source, name, file.schema.field(name).type)

    def as_rows(batch: pa.RecordBatch) -> Rows:
        columns = [
            _constant(folders[name], len(batch)) if name in folders else _encoded(source, batch[name], name)
            for name in names
        ]
        return make_rows(value=pa.StructArray.from_arrays(columns, names))

    folder_bytes = sum(len(value or "") for value in folders.values())
    leaves = file.leaves(names)
    batches = exact_batches(source, file, leaves, folder_bytes)
    most = batch_bytes(len(leaves))
    # A read is sized for the worst that its pages may hold, so what it gives can be of any size up to that.
    for rows in windows(map(as_rows, batches), BATCH_BYTES // 4, keyed=False):
        is_large = rows.get_total_buffer_size() > 2 * most
        yield from (piece["value"] for piece in (slices(rows, most) if is_large else [rows]))


def _check_name(source: FileSource, name: str, known: Counter[str]) -> None:
    if name not in known:
        shown = ", ".join(map(repr, islice(known, 50)))
        raise source.error(f"there is no column {name!r}; the columns are {shown}")
    if known[name] > 1:
        raise source.error(f"two columns are named {name!r}")


def _check_type(source: FileSource, name: str, kind: pa.DataType) -> None:
    if any_needs_python_decoding(kind):
        raise source.error(f"column {name!r} is marked as holding pickles, and loading those could run code")
    if _repeats_a_field(kind):
        raise source.error(f"column {name!r} has two fields of one name; leave it out with columns=")


def _repeats_a_field(kind: pa.DataType) -> bool:
    fields = [kind.field(at) for at in range(kind.num_fields)]
    return len({field.name for field in fields}) < len(fields) or any(
        _repeats_a_field(field.type) for field in fields
    )


def _encoded(source: FileSource, column: pa.Array, name: str) -> pa.Array:
    try:
        return encode(column)
    except UnfitValue as error:
        raise source.error(f"{UnfitValue(name, error.problem)}") from None


def _constant(value: str | None, rows: int) -> pa.Array:
    return pa.nulls(rows, buffers.TEXT) if value is None else buffers.repeated_text(value, rows)
