"""A task's output: a shuffle, stored pairs, a part file, a table, or only a count."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from itertools import chain
from typing import Any, BinaryIO

import pyarrow as pa

from mapmill_common.blocks.files import BlockWriter
from mapmill_common.blocks.rows import from_batch
from mapmill_common.encoding.batch import Batch
from mapmill_common.layout import output_path
from mapmill_common.proto.blocks_pb2 import BlockIndex
from mapmill_common.proto.formats_pb2 import SinkSpec
from mapmill_common.proto.task_pb2 import Output
from mapmill_worker.attempt import Attempt
from mapmill_worker.formats.writers import writer_class
from mapmill_worker.shuffle.write.runs import write_runs
from mapmill_worker.sources_and_sinks import SINKS, class_in
from mapmill_worker.task.partitioning import combiner_and_partitioner


def write_output(batches: Iterable[Batch], attempt: Attempt) -> Output:
    stage, output = attempt.plan.stage, Output()
    batches = _counted(batches, output)
    if stage.HasField("to_parts"):
        with _create(attempt) as file:
            writer = writer_class(stage.to_parts)(stage.to_parts, attempt.plan.summaries, attempt.warnings)
            writer.write_part(batches, file)
            output.bytes = file.tell()
    elif stage.HasField("to_sink"):
        sink = class_in(SINKS, stage.to_sink.connector or "sql")(stage.to_sink)
        sink.write(batches, sink_schema(stage.to_sink, attempt.plan.summaries), attempt.plan.job_id)
    elif stage.HasField("to_nothing"):
        for _ in batches:
            pass
    elif (first := next(batches, None)) is not None:
        _write_blocks(chain([first], batches), attempt, output)
    return output


def sink_schema(sink: SinkSpec, summaries: Iterable[bytes] = ()) -> Any:
    from mapmill_common.schema.output_schema import Depth, Schema

    return Schema(sink.omit_keys, Depth.KIND, summaries)


def _write_blocks(batches: Iterator[Batch], attempt: Attempt, output: Output) -> None:
    stage = attempt.plan.stage
    with _create(attempt) as file:
        writer = BlockWriter(file)
        if stage.HasField("to_shuffle"):
            combiner, partitioner = combiner_and_partitioner(stage.to_shuffle, attempt)
            task = attempt.task.attempt.task
            output.MergeFrom(write_runs(combiner(batches), stage.to_shuffle, partitioner, writer, task))
        else:
            if stage.to_store.WhichOneof("describe_for"):
                batches = _described(batches, attempt, output)
            if stage.to_store.keep_origins:
                batches = _with_origins(batches, writer.index)
            writer.write_in_order(map(from_batch, batches))
        writer.finish()
    output.rows, output.bytes = writer.rows, writer.logical_bytes


def _create(attempt: Attempt) -> AbstractContextManager[BinaryIO]:
    own = attempt.task.attempt
    path = output_path(attempt.plan.folder, own.stage, own.task, own.number)
    # Unlike blocks, a part has no checksum that would show what a loss of power did to it.
    return attempt.stores.shared.create(path, synced=attempt.plan.stage.HasField("to_parts"))


def _counted(batches: Iterable[Batch], output: Output) -> Iterator[Batch]:
    for batch in batches:
        if len(batch):
            output.rows += len(batch)
            yield batch


def _described(batches: Iterable[Batch], attempt: Attempt, output: Output) -> Iterator[Batch]:
    stored = attempt.plan.stage.to_store
    parts = stored.parts
    schema = writer_class(parts)(parts).schema() if stored.HasField("parts") else sink_schema(stored.sink)
    for batch in batches:
        schema.add(batch)
        yield batch
    output.summary = schema.summary()


def _with_origins(batches: Iterable[Batch], index: BlockIndex) -> Iterator[Batch]:
    """Record each row's file in the index, and drop the keys, which only repeat the files' names."""
    row = 0
    for batch in batches:
        origin = batch.origin
        if origin and origin.record == 0:
            index.origins.add(row=row, file=len(index.origin_files.files), start=origin.start)
            index.origin_files.files.append(origin.file)
            index.origin_files.format.CopyFrom(origin.format)
        yield Batch(pa.nulls(len(batch)), batch.values) if origin else batch
        row += len(batch)
