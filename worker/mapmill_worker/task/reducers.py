"""A user's reducer or combiner as a step."""

import inspect
from collections.abc import Callable
from types import GeneratorType
from typing import Any

from mapmill_common.errors import UsageError
from mapmill_common.proto.job_pb2 import Reduce
from mapmill_worker.attempt import Attempt
from mapmill_worker.user_code.pair_steps import Pairs, PairStep, flat_map


def reducer_steps(reduce: Reduce, attempt: Attempt) -> list[PairStep]:
    steps = [attempt.turns.step(reduce.function, _reducer)]
    if reduce.HasField("sort_values_by"):
        return [attempt.turns.step(reduce.sort_values_by, lambda by: _sort_values(by, attempt)), *steps]
    return [_sort_values(None, attempt), *steps] if reduce.sort_values else steps


def _reducer(function: Any) -> PairStep:
    forms = (function, inspect.unwrap(function), type(function).__call__)
    yields = any(map(inspect.isgeneratorfunction, forms))
    return flat_map(function) if yields else one_value(function, "reducer")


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
