"""A stage's steps, from its input batches to its output batches."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np

from mapmill_common.blocks.rows import from_batch, to_batch
from mapmill_common.encoding.batch import Batch
from mapmill_common.encoding.buffers import from_numpy
from mapmill_common.encoding.columns import to_python
from mapmill_common.encoding.gather import gather
from mapmill_common.errors import UsageError
from mapmill_common.proto.formats_pb2 import SourceSpec
from mapmill_common.proto.job_pb2 import Step
from mapmill_common.values import ranking
from mapmill_worker.attempt import Attempt
from mapmill_worker.sources_and_sinks import SOURCES, class_in
from mapmill_worker.task.fusing import run_fused
from mapmill_worker.task.reducers import reducer_steps
from mapmill_worker.user_code import pair_steps
from mapmill_worker.user_code.pair_steps import PairStep

_PAIR_STEPS: dict[str, Callable[[Any], PairStep]] = {
    "map": pair_steps.flat_map,
    "map_values": pair_steps.map_values,
    "key_by": pair_steps.key_by,
    "filter": pair_steps.keep_if,
}


def run_steps(batches: Iterator[Batch], attempt: Attempt) -> Iterator[Batch]:
    stage = attempt.plan.stage
    limit = attempt.task.limit if attempt.task.HasField("limit") else None
    skips = attempt.plan.options.skip_bad_records > 0
    fused: list[PairStep] = []
    if stage.shuffle.HasField("reduce") and not stage.shuffle.reduce.function.builtin:
        fused = reducer_steps(stage.shuffle.reduce, attempt)
        if skips:  # a key with all its values is not one record, so it is never skipped
            batches, fused = _encoded(run_fused(batches, fused, attempt)), []
    for step in stage.steps:
        kind = step.WhichOneof("kind")
        if kind in _PAIR_STEPS:
            fused.append(attempt.turns.step(getattr(step, kind), _PAIR_STEPS[kind]))
            continue
        if fused:
            batches, fused = _encoded(run_fused(batches, fused, attempt, skips=skips)), []
        batches = _run_batch_step(step, batches, attempt)
    if not fused:
        return batches if limit is None else _first(batches, limit)
    for_shuffle = stage.HasField("to_shuffle")
    batches = run_fused(batches, fused, attempt, for_shuffle, skips, limit)
    return batches if for_shuffle or stage.HasField("to_nothing") else _encoded(batches)


def _run_batch_step(step: Step, batches: Iterator[Batch], attempt: Attempt) -> Iterator[Batch]:
    match step.WhichOneof("kind"):
        case "enumerate":
            return _numbered(batches, attempt.task.rows.first_position)
        case "top":
            return _top(batches, step.top)
        case "map_batches":
            from mapmill_worker.task.batch_functions import map_batches

            function = attempt.turns.function(step.map_batches.function)
            return map_batches(batches, function, step.map_batches.size, attempt)
        case "command":
            from mapmill_worker.streaming.commands import run_command

            stage = attempt.plan.stage
            for_shuffle = stage.to_shuffle.HasField("streaming") and step is stage.steps[-1]
            return run_command(step.command, batches, attempt, for_shuffle)
        case "source_splits":
            return _encoded(gather((None, split) for split in _source(step.source_splits).splits()))
        case "source_read":
            splits = (split for batch in batches for split in to_python(batch.values))
            return chain.from_iterable(map(_source(step.source_read).read, splits))
    raise UsageError(f"this worker knows no step {step.WhichOneof('kind')!r}")


def _source(spec: SourceSpec) -> Any:
    return class_in(SOURCES, spec.connector or "sql")(spec)


def _encoded(batches: Iterable[Batch]) -> Iterator[Batch]:
    return (to_batch(from_batch(batch)) for batch in batches)


def _numbered(batches: Iterable[Batch], position: int) -> Iterator[Batch]:
    for batch in batches:
        yield Batch(from_numpy(np.arange(position, position + len(batch))), batch.values, batch.origin)
        position += len(batch)


def _top(batches: Iterable[Batch], count: int) -> Iterator[Batch]:
    yield from _encoded(gather(ranking.top(batches, count)))


def _first(batches: Iterator[Batch], count: int) -> Iterator[Batch]:
    while count > 0 and (batch := next(batches, None)) is not None:
        yield batch.cut(0, count)
        count -= len(batch)
