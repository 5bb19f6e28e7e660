"""Sorted rows as (key, values) pairs, and a user's reducer or combiner as a step over those."""

import inspect
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from types import GeneratorType
from typing import Any

import numpy as np

from mapmill_common.errors import InputError, UsageError
from mapmill_common.proto.job_pb2 import Reduce
from mapmill_common.records.batch import Batch
from mapmill_common.records.blame import located
from mapmill_common.records.buffers import from_numpy
from mapmill_common.records.columns import to_python
from mapmill_common.records.rows import Rows, all_values
from mapmill_common.records.unfit import UnfitValue
from mapmill_worker.attempt import Attempt
from mapmill_worker.shuffle.read.disk_values import DiskValues
from mapmill_worker.shuffle.sort.groups import Groups, LargeGroup, whole_groups
from mapmill_worker.user_code.pair_steps import Pairs, PairStep, flat_map


def grouped(pieces: Iterable[Rows], attempt: Attempt, in_memory: bool = False) -> Iterator[Batch]:
    """Batches in which each value is a key's list of values, or its DiskValues."""
    for groups in whole_groups(pieces, attempt.space):
        attempt.note_heaviest_key(groups.sizes(), groups.key_of)
        if isinstance(groups, LargeGroup):
            on_disk = DiskValues(groups.spill, (0, groups.spill.rows))
            yield Batch(groups.first["key"], [list(on_disk) if in_memory else on_disk])
        else:
            try:
                values = to_python(all_values(groups.rows))
            except UnfitValue as error:
                raise InputError(located(error, _pairs(groups))) from None
            lists = [values[start:end] for start, end in pairwise(groups.bounds().tolist())]
            yield Batch(groups.keys(), lists)


def _pairs(groups: Groups) -> Batch:
    owners = np.arange(len(groups.starts)).repeat(groups.sizes())
    return Batch(groups.keys().take(from_numpy(owners)), all_values(groups.rows))


def reducer_steps(reduce: Reduce, attempt: Attempt) -> list[PairStep]:
    steps = [attempt.turns.step(reduce.function, _reducer)]
    if reduce.HasField("sort_values_by"):
        return [attempt.turns.step(reduce.sort_values_by, lambda by: _sort_values(by, attempt)), *steps]
    return [_sort_values(None, attempt), *steps] if reduce.sort_values else steps


def _reducer(function: Any) -> PairStep:
    return flat_map(function) if yields(function) else one_value(function, "reducer")


def yields(function: Any) -> bool:
    forms = (function, inspect.unwrap(function), type(function).__call__)
    return any(map(inspect.isgeneratorfunction, forms))


def one_value(function: Callable[[Any, Any], Any], role: str) -> PairStep:
    def run(pairs: Pairs) -> Pairs:
        for key, values in pairs:
            value = function(key, values)
            if type(value) is GeneratorType:
                raise UsageError(
                    f"the {role} returned a generator. Return one value, such as list(...)"
                    + (", or use `yield key, value` in the reducer itself" if role == "reducer" else "")
                )
            yield key, value

    return PairStep(run)


def _sort_values(by: Callable[[Any], Any] | None, attempt: Attempt) -> PairStep:
    def run(pairs: Pairs) -> Pairs:
        for key, values in pairs:
            yield key, sorted(values, key=by) if type(values) is list else values.sorted(by, attempt.space)

    return PairStep(run, gives_values=False)
