"""The map side of a Streaming shuffle: add sort keys to the bundles, and run the combiner on them."""

from collections.abc import Iterable, Iterator

from mapmill_common.blocks.rows import Rows, from_batch, slices, to_batch, windows, with_columns
from mapmill_common.encoding.batch import BATCH_BYTES, Batch
from mapmill_common.proto.streaming_pb2 import StreamingShuffle
from mapmill_worker.attempt import Attempt
from mapmill_worker.shuffle.sort.in_memory import sort_rows
from mapmill_worker.shuffle.sort.merge import WINDOW_BYTES
from mapmill_worker.streaming.commands import run_command
from mapmill_worker.streaming.keys import order_codes


def combined(bundles: Iterable[Batch], shuffle: StreamingShuffle, attempt: Attempt) -> Iterator[Rows]:
    pieces = _orderable(bundles, shuffle)
    if not shuffle.HasField("combiner"):
        yield from pieces
        return
    for window in windows(pieces, WINDOW_BYTES):
        in_order = map(to_batch, slices(sort_rows(window), BATCH_BYTES))
        yield from _orderable(run_command(shuffle.combiner, in_order, attempt, for_shuffle=True), shuffle)


def _orderable(bundles: Iterable[Batch], shuffle: StreamingShuffle) -> Iterator[Rows]:
    for rows in map(from_batch, bundles):
        yield with_columns(rows, code=order_codes(rows["key"], shuffle)) if shuffle.order_by else rows
