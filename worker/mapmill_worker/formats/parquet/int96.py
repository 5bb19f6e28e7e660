"""INT96 times, as Spark, Hive and Impala write them: a day, and the nanoseconds in it.

Arrow's 64 bits hold either nanoseconds, for the years 1677 to 2262, or microseconds for any year. pyarrow
takes one unit for a whole file, and wraps or cuts what does not fit. Here each column gets the one that fits.
"""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mapmill_common.encoding.buffers import INT, Numbers, to_numpy
from mapmill_common.encoding.nested_arrays import leaves_of
from mapmill_worker.formats.file_range import FileSource
from mapmill_worker.formats.parquet.batches import ParquetFile

_LAST_MICROSECOND = 2**63 // 1000
"""From this microsecond on, a time in nanoseconds may not fit in 64 bits."""


def exact_batches(
    source: FileSource, file: ParquetFile, leaves: list[int], extra_row_bytes: int
) -> Iterator[pa.RecordBatch]:
    batches = file.batches(leaves, "ns", extra_row_bytes)
    if not (far := _far_columns(file, leaves)):
        yield from batches
        return
    for fine, coarse in zip(batches, file.batches(leaves, "us", extra_row_bytes), strict=True):
        for name in far:
            if _is_cut(fine[name], coarse[name]):
                raise source.error(
                    f"column {name!r} holds both nanoseconds and times outside the years 1677 to 2262, "
                    "and no type holds both exactly; leave it out with columns="
                )
        names = fine.schema.names
        yield pa.RecordBatch.from_arrays([(coarse if name in far else fine)[name] for name in names], names)


def _far_columns(file: ParquetFile, leaves: list[int]) -> list[str]:
    """The columns with a time outside the years that 64 bits of nanoseconds can hold."""
    far: set[str] = set()
    if times := [leaf for leaf in leaves if file.physical_type(leaf) == "INT96"]:
        for batch in file.batches(times, "us"):
            for name, column in zip(batch.schema.names, batch.columns, strict=True):
                if any(map(_is_far, leaves_of(column))):
                    far.add(name)
    return sorted(far)


def _is_far(times: pa.Array) -> bool:
    low, high = (end.as_py() or 0 for end in pc.min_max(times.view(INT)).values())
    return bool(low < -_LAST_MICROSECOND or high >= _LAST_MICROSECOND)


def _is_cut(fine: pa.Array, coarse: pa.Array) -> bool:
    """Whether microseconds lose digits. NumPy's product wraps around just as pyarrow's nanoseconds do."""
    return any(
        nanoseconds.type != microseconds.type
        and not np.array_equal(_ticks(nanoseconds), _ticks(microseconds) * 1000)
        for nanoseconds, microseconds in zip(leaves_of(fine), leaves_of(coarse), strict=True)
    )


def _ticks(times: pa.Array) -> Numbers:
    return to_numpy(times.view(INT).drop_null())
