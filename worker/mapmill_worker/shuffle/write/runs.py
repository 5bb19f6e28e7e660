"""The map side: combine, then write runs that are ordered by bucket or by key."""

from collections.abc import Iterable, Iterator

import numpy as np

from mapmill_common.limits import FINE_BUCKETS
from mapmill_common.proto.job_pb2 import ShuffleOutput
from mapmill_common.proto.task_pb2 import Output
from mapmill_common.records.batch import Batch
from mapmill_common.records.blocks import BlockWriter
from mapmill_common.records.buffers import Numbers
from mapmill_common.records.keys import inverted, key_codes
from mapmill_common.records.rows import (
    Rows,
    bundle_bounds,
    for_shuffle,
    is_bundled,
    make_rows,
    slices,
    take,
    weight,
    windows,
    with_codes,
    with_columns,
)
from mapmill_worker.attempt import Attempt
from mapmill_worker.shuffle import aggregates as builtin
from mapmill_worker.shuffle.read.buckets import RUN_BLOCK_BYTES
from mapmill_worker.shuffle.read.grouping import grouped, one_value
from mapmill_worker.shuffle.sort.groups import SLICE_BYTES
from mapmill_worker.shuffle.sort.in_memory import integer_order, sort_rows
from mapmill_worker.shuffle.sort.merge import WINDOW_BYTES
from mapmill_worker.shuffle.write.bundles import bundled
from mapmill_worker.shuffle.write.hashing import buckets_of
from mapmill_worker.shuffle.write.key_samples import write_sampled
from mapmill_worker.task.fusing import run_fused
from mapmill_worker.user_code.pair_steps import PairStep, key_by


def runs(batches: Iterable[Batch], shuffle: ShuffleOutput, attempt: Attempt) -> Iterator[Rows]:
    pieces: Iterable[Rows] = map(for_shuffle, batches)
    if shuffle.HasField("streaming"):
        from mapmill_worker.streaming.shuffle import combined

        pieces = combined(batches, shuffle.streaming, attempt)
    elif shuffle.combine.builtin:
        pieces = builtin.combine(pieces, shuffle.combine.builtin, attempt)
    elif shuffle.HasField("combine"):
        step = attempt.turns.step(shuffle.combine, lambda function: one_value(function, "combiner"))
        pieces = (
            rows for window in windows(pieces, WINDOW_BYTES) for rows in _combined(window, step, attempt)
        )
    if shuffle.descending:
        pieces = (with_columns(rows, code=inverted(with_codes(rows)["code"])) for rows in pieces)
    filled = windows(pieces, WINDOW_BYTES)
    return map(bundled, filled) if shuffle.bundles else filled


def write_runs(
    windows: Iterable[Rows], shuffle: ShuffleOutput, writer: BlockWriter, attempt: Attempt
) -> Output:
    count = 1 if shuffle.ordered else shuffle.partitions or FINE_BUCKETS
    bucket_bytes = np.zeros(count, np.int64)
    for rows in windows:
        run = writer.index.runs.add(first_row=writer.rows, rows=len(rows), bytes=weight(rows))
        if shuffle.ordered:
            rows = sort_rows(rows)
            write_sampled(rows, run, writer, attempt.task.attempt.task)
            bucket_bytes += run.bytes
        else:
            buckets = _buckets(rows, shuffle, count, attempt)
            rows = take(rows, integer_order(buckets))
            sizes = np.bincount(buckets, minlength=count)
            used = np.flatnonzero(sizes)
            run.buckets = used.astype("<u4").tobytes()
            run.bucket_ends = sizes[used].cumsum().astype("<u4").tobytes()
            if is_bundled(rows):
                sizes[used] = np.diff(bundle_bounds(rows)[np.append(0, sizes[used].cumsum())])
            bucket_bytes += sizes * (run.bytes // sizes.sum())
            writer.write(rows, RUN_BLOCK_BYTES)
        del rows
    used = np.flatnonzero(bucket_bytes)
    return Output(buckets=used.tolist(), bucket_bytes=bucket_bytes[used].tolist())


def _combined(window: Rows, step: PairStep, attempt: Attempt) -> Iterator[Rows]:
    groups = grouped([sort_rows(bundled(window))], attempt)
    return map(for_shuffle, run_fused(groups, [step], attempt, for_shuffle=True, skips=False))


def _buckets(rows: Rows, shuffle: ShuffleOutput, count: int, attempt: Attempt) -> Numbers:
    if shuffle.HasField("streaming"):
        from mapmill_worker.streaming.keys import partitions_of

        return partitions_of(rows, shuffle.streaming, count)
    if not shuffle.HasField("partition_by"):
        return buckets_of(rows, count)
    step = attempt.turns.step(shuffle.partition_by, key_by)
    keys = (Batch(piece["key"], piece["key"]) for piece in slices(rows, SLICE_BYTES))
    parts = run_fused(keys, [step], attempt, for_shuffle=True, skips=False)
    return np.concatenate([buckets_of(make_rows(code=key_codes(part.keys)), count) for part in parts])
