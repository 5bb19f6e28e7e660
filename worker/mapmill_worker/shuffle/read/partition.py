"""A reduce task's input: joined, aggregated, grouped by key for a user's reducer, or only sorted."""

from collections.abc import Iterator

from mapmill_common.blocks.rows import slices, to_batch, windows
from mapmill_common.encoding.batch import Batch
from mapmill_worker.attempt import Attempt
from mapmill_worker.shuffle import aggregates
from mapmill_worker.shuffle.read.buckets import bucket_rows
from mapmill_worker.shuffle.read.grouping import grouped
from mapmill_worker.shuffle.read.join import join
from mapmill_worker.shuffle.read.key_ranges import range_rows
from mapmill_worker.shuffle.sort.groups import SLICE_BYTES
from mapmill_worker.shuffle.sort.merge import WINDOW_BYTES, sorted_rows


def read_partition(attempt: Attempt) -> Iterator[Batch]:
    shuffle, partition = attempt.plan.stage.shuffle, attempt.task.partition
    pieces = range_rows(attempt) if shuffle.sort.total else bucket_rows(partition.inputs, attempt)
    if shuffle.HasField("join"):
        return join(pieces, bucket_rows(partition.right_inputs, attempt), shuffle.join.how, attempt)
    if shuffle.reduce.function.builtin:
        return aggregates.finish(pieces, shuffle.reduce.function.builtin, attempt.space)
    in_order = sorted_rows(windows(pieces, WINDOW_BYTES), attempt.space)
    if shuffle.HasField("reduce"):
        return grouped(in_order, attempt, shuffle.reduce.values_in_memory)
    return (to_batch(rows) for piece in in_order for rows in slices(piece, SLICE_BYTES))
