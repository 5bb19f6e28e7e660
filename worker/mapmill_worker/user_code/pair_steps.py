"""Users' functions as steps from pairs to pairs.

Each call is made inside a generator, or makes one. A StopIteration that a function raises is then an
error, where under `map()` it would end the input in silence.
"""

import dis
import inspect
import reprlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import chain, pairwise, starmap
from types import CodeType, FunctionType, GeneratorType
from typing import Any, NamedTuple

from mapmill_common.errors import UsageError

Pairs = Iterator[Any]


class PairStep(NamedTuple):
    run: Callable[[Pairs], Pairs]
    unchecked: bool = False
    """What it gives is the user's word for pairs."""
    gives_keys: bool = False
    gives_values: bool = True
    """Its function has made the values, or could have kept them."""
    has_state: bool = False
    changes_nothing: bool = False


def map_values(function: Callable[[Any], Any]) -> PairStep:
    return PairStep(lambda pairs: ((key, function(value)) for key, value in pairs))


def key_by(function: Callable[[Any], Any]) -> PairStep:
    return PairStep(lambda pairs: ((function(value), value) for _, value in pairs), gives_keys=True)


def keep_if(function: Callable[[Any, Any], Any]) -> PairStep:
    return PairStep(lambda pairs: ((key, value) for key, value in pairs if function(key, value)))


def flat_map(function: Callable[[Any, Any], Any]) -> PairStep:
    if type(function) is FunctionType and _only_yields(function.__code__):
        return PairStep(lambda pairs: chain.from_iterable(starmap(function, pairs)), unchecked=True)

    def run(pairs: Pairs) -> Pairs:
        for key, value in pairs:
            result = function(key, value)
            if type(result) is not list and type(result) is not GeneratorType:
                _check_result(result)
            if (returned := (yield from result)) is not None:
                raise UsageError(
                    f"the function both yields and returns ({reprlib.repr(returned)}). "
                    "Write either `yield key, value` or `return [(key, value), ...]`"
                )

    return PairStep(run, unchecked=True)


def _check_result(result: Any) -> None:
    one_pair = isinstance(result, tuple) and len(result) == 2
    if one_pair or isinstance(result, str | bytes | Mapping) or not isinstance(result, Iterable):
        raise UsageError(
            f"the function returned {reprlib.repr(result)}, not a list of pairs. Write `yield key, value`, "
            "or `return [(key, value), ...]`, or `return []` for none; to change only values, use map_values"
        )


@lru_cache(maxsize=256)
def _only_yields(code: CodeType) -> bool:
    """A generator that can return only None needs no frame of ours to watch what it returns."""
    for before, instruction in pairwise(dis.get_instructions(code)):
        if instruction.opname == "RETURN_CONST" and instruction.argval is not None:
            return False
        returns_none = (
            before.opname == "LOAD_CONST" and before.argval is None and not instruction.is_jump_target
        )
        if instruction.opname == "RETURN_VALUE" and not returns_none:
            return False
    return bool(code.co_flags & inspect.CO_GENERATOR)
