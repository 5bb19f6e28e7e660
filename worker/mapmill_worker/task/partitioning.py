"""The combiner and the partitioner that a stage's shuffle asks for."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from mapmill_common.blocks.rows import Rows, for_shuffle, make_rows, slices, windows
from mapmill_common.encoding.batch import Batch
from mapmill_common.encoding.buffers import Numbers
from mapmill_common.encoding.sort_keys import key_codes
from mapmill_common.proto.job_pb2 import Function, ShuffleOutput
from mapmill_worker.attempt import Attempt
from mapmill_worker.shuffle import aggregates
from mapmill_worker.shuffle.read.grouping import grouped
from mapmill_worker.shuffle.sort.groups import SLICE_BYTES
from mapmill_worker.shuffle.sort.in_memory import sort_rows
from mapmill_worker.shuffle.sort.merge import WINDOW_BYTES
from mapmill_worker.shuffle.write.bundles import bundled
from mapmill_worker.shuffle.write.hashing import buckets_of
from mapmill_worker.shuffle.write.runs import Partitioner
from mapmill_worker.task.fusing import run_fused
from mapmill_worker.task.reducers import one_value
from mapmill_worker.user_code.pair_steps import key_by

Combiner = Callable[[Iterable[Batch]], Iterable[Rows]]


def combiner_and_partitioner(shuffle: ShuffleOutput, attempt: Attempt) -> tuple[Combiner, Partitioner]:
    if shuffle.HasField("streaming"):
        from mapmill_worker.streaming.keys import partitions_of
        from mapmill_worker.streaming.shuffle import combined

        return (
            lambda batches: combined(batches, shuffle.streaming, attempt),
            lambda rows, count: partitions_of(rows, shuffle.streaming, count),
        )
    combiner = partial(_combined, shuffle.combine, attempt)
    if shuffle.HasField("partition_by"):
        return combiner, partial(_buckets_by, shuffle.partition_by, attempt)
    return combiner, buckets_of


def _combined(combine: Function, attempt: Attempt, batches: Iterable[Batch]) -> Iterable[Rows]:
    pieces = map(for_shuffle, batches)
    if combine.builtin:
        return aggregates.combine(pieces, combine.builtin, attempt)
    if not combine.WhichOneof("form"):
        return pieces
    step = attempt.turns.step(combine, lambda function: one_value(function, "combiner"))
    groups = (grouped([sort_rows(bundled(window))], attempt) for window in windows(pieces, WINDOW_BYTES))
    combined = (run_fused(each, [step], attempt, for_shuffle=True) for each in groups)
    return (for_shuffle(batch) for each in combined for batch in each)


def _buckets_by(partition_by: Function, attempt: Attempt, rows: Rows, count: int) -> Numbers:
    keys = (Batch(piece["key"], piece["key"]) for piece in slices(rows, SLICE_BYTES))
    parts = run_fused(keys, [attempt.turns.step(partition_by, key_by)], attempt, for_shuffle=True)
    return np.concatenate([buckets_of(make_rows(code=key_codes(part.keys)), count) for part in parts])
