"""The loaded functions of one stage, and the state that each of its tasks starts from."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from mapmill_common.capture.holders import UNSET, is_bookkeeping
from mapmill_common.capture.loading import Loaded
from mapmill_common.capture.parts import WRAPPERS
from mapmill_common.capture.step import CapturedStep
from mapmill_common.errors import UsageError
from mapmill_common.proto.job_pb2 import Function, Stage
from mapmill_worker.user_code.snapshot import Snapshot, Variables, is_fixed


class LoadedStep:
    def __init__(self, loaded: Loaded) -> None:
        self.loaded = loaded
        self.is_captured = type(loaded.value) is CapturedStep
        """If not, another client sent the function, and nothing is known of its state."""
        self.facts = (
            loaded.value if self.is_captured else CapturedStep(loaded.value, ("*",), (), False, False)
        )
        self.variables = [binding for binding in loaded.bindings if not is_bookkeeping(binding[1])]
        values = [self.facts.function]
        for _, name, value in self.variables:
            if name in self.facts.only_looked_into and type(value) in (dict, list, set):
                values += value.values() if type(value) is dict else value  # Only these can change.
            else:
                values.append(value)
        self.snapshot = Snapshot(values if self.is_captured else (), to_restore=True)
        self.has_state = self.snapshot.can_change() or any(
            self.may_set(name) for _, name, _ in self.variables
        )
        self.has_state |= "*" in self.facts.written

    def may_set(self, name: str) -> bool:
        return name in self.facts.written or "*" in self.facts.written

    def check_generators(self) -> None:
        if (generator := self.snapshot.advanced_generator()) is not None:
            holding = (
                name for _, name, value in self.variables if Snapshot([value]).holds_generator(generator)
            )
            raise advanced(next(holding, "the function itself"))


def advanced(variable: str) -> UsageError:
    return UsageError(
        f"the function drew from a random generator that it captured, in {variable}. Every task would repeat "
        "the same draws. Call mm.rng() inside the function, and set mm.options(seed=...)"
    )


@dataclass
class Turn:
    """One step in one stage."""

    spec: Function
    step: LoadedStep
    contested: list[tuple[Any, str, Any]]
    """Its bindings for which another step of the stage has, or may come to have, another value."""


class LoadedStage:
    def __init__(self, index: int, steps: list[tuple[Function, LoadedStep]], modules: Iterable[Any]) -> None:
        self.index = index
        self.turns = [Turn(spec, step, []) for spec, step in steps]
        for turn in self.turns:
            turn.step.loaded.apply()
        if len(self.turns) > 1:
            self._find_contested()
        self.holders = [*modules, *(holder for _, step in steps for holder, _, _ in step.loaded.bindings)]
        self._variables = Variables(self.holders)
        self.leaves_settings = all(step.facts.changes_nothing and not step.facts.changes for _, step in steps)

    def restore(self) -> list[LoadedStep]:
        """Undo what a task has done. Gives the steps that must be loaded again for that."""
        self._variables.restore()
        steps = (turn.step for turn in self.turns)
        return [step for step in steps if not (step.is_captured and step.snapshot.restore())]

    def _find_contested(self) -> None:
        places: dict[tuple[int, str], list[tuple[Turn, Any, Any]]] = defaultdict(list)
        names: dict[int, set[str]] = defaultdict(set)
        for turn in self.turns:
            for holder, name, value in turn.step.loaded.bindings:
                if not is_bookkeeping(name):
                    places[id(holder), name].append((turn, holder, value))
                    names[id(holder)].add(name)
        for turn in self.turns:
            for holder, own_names in turn.step.loaded.complete:
                for name in names[id(holder)] - own_names - {"__defaults__", "__kwdefaults__"}:
                    places[id(holder), name].append((turn, holder, UNSET))
        for (_, name), users in places.items():
            first = users[0][2]
            if len(users) > 1 and any(
                t.step.may_set(name) or not _is_same(value, first) for t, _, value in users
            ):
                for turn, holder, value in users:
                    turn.contested.append((holder, name, value))


def functions_of(stage: Stage) -> list[Function]:
    reduce, output = stage.shuffle.reduce, stage.to_shuffle
    found = [reduce.sort_values_by, reduce.function]
    for step in stage.steps:
        given = getattr(step, step.WhichOneof("kind") or "map")
        found.append(getattr(given, "function", given))
    found += output.combine, output.partition_by
    return [
        each
        for each in found
        if type(each) is Function and each.WhichOneof("form") in ("pickle", "import_path")
    ]


def _is_same(one: Any, other: Any) -> bool:
    """Whether two values are equal and can never change, so that steps may share one."""
    kind = type(one)
    if one is other or kind is not type(other) or kind is FunctionType:
        return one is other
    if kind is tuple:
        return len(one) == len(other) and all(map(_is_same, one, other))
    if kind in WRAPPERS and "__wrapped__" not in WRAPPERS[kind]:
        return all(_is_same(getattr(one, name), getattr(other, name)) for name in WRAPPERS[kind])
    if kind in (str, bytes, int, frozenset):
        return bool(one == other)
    return is_fixed(kind) and repr(one) == repr(other)
