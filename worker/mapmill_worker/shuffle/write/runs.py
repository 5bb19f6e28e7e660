"""Write a map task's rows as runs, each ordered by bucket or by key."""

from collections.abc import Callable, Iterable

import numpy as np

from mapmill_common.blocks.files import BlockWriter
from mapmill_common.blocks.rows import Rows, descending, take, value_bounds, value_count, weight, windows
from mapmill_common.encoding.buffers import Numbers
from mapmill_common.limits import FINE_BUCKETS
from mapmill_common.proto.job_pb2 import ShuffleOutput
from mapmill_common.proto.task_pb2 import Output
from mapmill_worker.shuffle.sort.in_memory import integer_order, sort_rows
from mapmill_worker.shuffle.sort.merge import WINDOW_BYTES
from mapmill_worker.shuffle.write.bundles import bundled
from mapmill_worker.shuffle.write.key_samples import RUN_BLOCK_BYTES, write_sampled

Partitioner = Callable[[Rows, int], Numbers]
"""Takes rows and the number of buckets, and gives each row's bucket."""


def write_runs(
    pieces: Iterable[Rows], shuffle: ShuffleOutput, partitioner: Partitioner, writer: BlockWriter, task: int
) -> Output:
    if shuffle.descending:
        pieces = map(descending, pieces)
    filled, pairs = windows(pieces, WINDOW_BYTES), 0
    count = 1 if shuffle.ordered else shuffle.partitions or FINE_BUCKETS
    bucket_bytes = np.zeros(count, np.int64)
    for rows in map(bundled, filled) if shuffle.bundles else filled:
        pairs += value_count(rows)
        run = writer.index.runs.add(first_row=writer.rows, rows=len(rows), bytes=weight(rows))
        if shuffle.ordered:
            rows = sort_rows(rows)
            write_sampled(rows, run, writer, task)
            bucket_bytes += run.bytes
        else:
            buckets = partitioner(rows, count)
            rows = take(rows, integer_order(buckets))
            sizes = np.bincount(buckets, minlength=count)
            used = np.flatnonzero(sizes)
            ends = sizes[used].cumsum()
            run.buckets, run.bucket_ends = used.astype("<u4").tobytes(), ends.astype("<u4").tobytes()
            sizes[used] = np.diff(value_bounds(rows, np.append(0, ends)))
            bucket_bytes += sizes * (run.bytes // sizes.sum())
            writer.write(rows, RUN_BLOCK_BYTES)
        del rows
    used = np.flatnonzero(bucket_bytes)
    return Output(pairs=pairs, buckets=used.tolist(), bucket_bytes=bucket_bytes[used].tolist())
