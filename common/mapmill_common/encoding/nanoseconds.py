"""Times that are finer than Python's, which end at microseconds."""

import numpy as np
import pyarrow as pa

from mapmill_common.encoding.buffers import INT, Numbers, to_numpy
from mapmill_common.encoding.nested_arrays import leaf_types


def counts_nanoseconds(kind: pa.DataType) -> bool:
    """Whether the type is a timestamp, a time of day or a duration in nanoseconds."""
    return getattr(kind, "unit", None) == "ns"


def holds_nanoseconds(kind: pa.DataType) -> bool:
    """Whether the type, or any type nested in it, counts nanoseconds."""
    return any(map(counts_nanoseconds, leaf_types(kind)))


def nanoseconds_of(times: pa.Array) -> Numbers:
    """What each time in nanoseconds has beyond its microseconds."""
    extra = to_numpy(times.view(INT)) % 1000
    return extra * to_numpy(times.is_valid().cast(pa.int8())) if times.null_count else extra


def in_microseconds(times: pa.Array) -> pa.Array:
    """Round timestamps or times of day down. Arrow's cast would round a time before 1970 up."""
    validity, data = times.buffers()
    ticks = np.frombuffer(data or b"", np.int64, times.offset + len(times)) // 1000
    kind = pa.timestamp("us", times.type.tz) if pa.types.is_timestamp(times.type) else pa.time64("us")
    return pa.Array.from_buffers(kind, len(times), [validity, pa.py_buffer(ticks)], offset=times.offset)
