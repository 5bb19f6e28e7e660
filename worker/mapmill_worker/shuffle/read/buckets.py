"""The reduce side: one partition's rows from every map output, in input order."""

from collections.abc import Iterable, Iterator
from itertools import repeat

import numpy as np
import pyarrow as pa

from mapmill_common.blocks.files import BlockReader
from mapmill_common.blocks.rows import Rows
from mapmill_common.layout import output_path
from mapmill_common.proto.blocks_pb2 import Run
from mapmill_common.proto.job_pb2 import Blob
from mapmill_common.proto.task_pb2 import StageOutputs
from mapmill_worker.attempt import Attempt
from mapmill_worker.shuffle.write.key_samples import RUN_BLOCK_BYTES


def map_runs(inputs: Iterable[StageOutputs], attempt: Attempt) -> Iterator[tuple[BlockReader, Run]]:
    """Every run that the map tasks wrote, in input order, with the reader of its file."""
    for outputs in inputs:
        for task, number in enumerate(outputs.attempts):
            if number:
                path = output_path(attempt.plan.folder, outputs.stage, task, number)
                reader = attempt.open_blocks(Blob(path=path))
                yield from zip(repeat(reader), reader.index.runs)


def bucket_rows(inputs: Iterable[StageOutputs], attempt: Attempt) -> Iterator[Rows]:
    partition = attempt.task.partition
    wanted = np.array([partition.first_bucket, partition.end_bucket], "<u4")
    for reader, run in map_runs(inputs, attempt):
        ends = np.frombuffer(run.bucket_ends, "<u4")
        places = np.frombuffer(run.buckets, "<u4").searchsorted(wanted).tolist()
        start, end = (run.first_row + (int(ends[place - 1]) if place else 0) for place in places)
        yield from attempt.counted(detached(reader.rows(start, end)))


def detached(pieces: Iterator[Rows]) -> Iterator[Rows]:
    """Copy a short slice of a run, since a view would keep its whole blocks in memory."""
    held, size = [], 0
    for piece in pieces:
        held.append(piece)
        size += piece.get_total_buffer_size()
        if size > 6 * RUN_BLOCK_BYTES:
            yield from held
            yield from pieces
            return
    if held:
        yield pa.concat_batches(held)
