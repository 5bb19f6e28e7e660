"""The map side of a streaming shuffle.

No reducer needs its lines one by one, so the lines of one key travel as one value, a bundle. Partitioning,
sorting and merging then cost time for each bundle, and not for each line.
"""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mapmill_common.proto.streaming_pb2 import StreamingShuffle
from mapmill_common.records.batch import BATCH_BYTES, Batch
from mapmill_common.records.buffers import bytes_scalar, from_numpy, to_numpy, to_offsets
from mapmill_common.records.rows import Rows, from_batch, make_rows, slices, to_batch, windows, with_columns
from mapmill_worker.attempt import Attempt
from mapmill_worker.shuffle.merging import WINDOW_BYTES
from mapmill_worker.shuffle.ordering import integer_order, sort_rows
from mapmill_worker.streaming.commands import run_command
from mapmill_worker.streaming.keys import order_codes

# A merge holds a row of every run, so a key with very many lines gets several bundles.
_BUNDLE_BYTES = 16 << 10
# Lines are gathered from all over this much, which is quick only while it stays in the processor's cache.
_GATHER_BYTES = 12 << 20


def bundled(batches: Iterable[Batch], shuffle: StreamingShuffle, attempt: Attempt) -> Iterator[Rows]:
    bundles = _bundles(batches, shuffle)
    if not shuffle.HasField("combiner"):
        yield from bundles
        return
    for window in windows(bundles, WINDOW_BYTES):
        in_order = map(to_batch, slices(sort_rows(window), BATCH_BYTES))
        yield from _bundles(run_command(shuffle.combiner, in_order, attempt), shuffle)


def _bundles(batches: Iterable[Batch], shuffle: StreamingShuffle) -> Iterator[Rows]:
    for window in windows(map(from_batch, batches), _GATHER_BYTES):
        rows = _by_key(window["key"], window["value"])
        yield with_columns(rows, code=order_codes(rows["key"], shuffle)) if shuffle.order_by else rows


def _by_key(keys: pa.Array, lines: pa.Array) -> Rows:
    encoded = keys.dictionary_encode()
    if len(encoded.dictionary) == len(keys):
        return make_rows(key=keys, value=lines)
    numbers = to_numpy(encoded.indices).astype(np.int64)
    lines = lines.take(from_numpy(integer_order(numbers)))
    key_ends = np.bincount(numbers).cumsum()
    offsets = to_offsets(lines)[1]
    size_ends = offsets.searchsorted(np.arange(_BUNDLE_BYTES, offsets[-1], _BUNDLE_BYTES))
    # Not np.union1d, which hashes; a stable sort only merges these two sorted runs.
    bounds = np.sort(np.concatenate([[0], key_ends, size_ends]), kind="stable")
    bounds = bounds[np.diff(bounds, prepend=-1) > 0]
    return make_rows(
        key=encoded.dictionary.take(from_numpy(key_ends.searchsorted(bounds[1:]))),
        value=pc.binary_join(pa.LargeListArray.from_arrays(from_numpy(bounds), lines), bytes_scalar(b"\n")),
    )
