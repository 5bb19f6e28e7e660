"""Give each step of a running task its own variables, settings and random generator.

Fused steps share modules and classes, and hand each other one pair at a time. Where they differ in anything,
it is swapped each time another step takes over. Most stages differ in nothing, and pay nothing.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from xxhash import xxh3_128_intdigest

from mapmill_common.capture import holders, settings
from mapmill_common.capture.settings import Settings
from mapmill_common.errors import UsageError
from mapmill_common.proto.job_pb2 import Function
from mapmill_common.proto.task_pb2 import Task
from mapmill_worker.input_files import shown_name
from mapmill_worker.user_code.pair_steps import Pairs, PairStep
from mapmill_worker.user_code.stages import Turn


class Turns:
    """`wanted` has each step's settings, of which the first step's are in force."""

    def __init__(self, turns: list[Turn], wanted: list[Settings], task: Task, seed: int) -> None:
        self._turns = turns
        self._task = task
        self._seed = seed
        self._generators: dict[int, np.random.Generator] = {}
        self._drawing = [number for number, turn in enumerate(turns) if turn.step.facts.draws]
        self._contested: set[str] = set()
        self._current: int | None = None
        for turn, its in zip(turns, wanted, strict=True):
            if len(turns) > 1:
                self._contested.update(turn.step.facts.changes)
            if its is not wanted[0]:
                self._contested.update(name for name in its if its[name] != wanted[0][name])
            if turn.step.facts.reads_locale:
                _check_locale(its["locale"])
        self._swaps = bool(self._contested or len(self._drawing) > 1 or any(turn.contested for turn in turns))
        if self._swaps:
            self._bindings = [turn.contested for turn in turns]
            self._settings = [{name: its[name] for name in self._contested} for its in wanted]

    def function(self, spec: Function) -> Callable[..., Any]:
        """A step's function, for one that gives its whole result when it returns."""
        number = self._number(spec)
        function = self._turns[number].step.facts.function

        def in_turn(*arguments: Any) -> Any:
            self._enter(number)
            return function(*arguments)

        return in_turn if self._swaps else function

    def step(self, spec: Function, make: Callable[[Any], PairStep]) -> PairStep:
        number = self._number(spec)
        loaded = self._turns[number].step
        step = make(loaded.facts.function)
        if len(self._turns) > 1:
            step = step._replace(has_state=loaded.has_state, changes_nothing=loaded.facts.changes_nothing)

        def arriving(pairs: Pairs) -> Pairs:
            for pair in pairs:
                self._enter(number)
                yield pair

        def in_turn(pairs: Pairs) -> Pairs:
            for pair in step.run(arriving(pairs)):
                yield pair
                self._enter(number)

        return step._replace(run=in_turn) if self._swaps else step

    def generator(self) -> "np.random.Generator":
        number = self._current if self._current is not None else next(iter(self._drawing), 0)
        if number not in self._generators:
            stream = self._turns[number].spec.stream if self._turns else 0
            self._generators[number] = np.random.default_rng([self._seed, stream, _split_digest(self._task)])
        return self._generators[number]

    def _number(self, spec: Function) -> int:
        """Other clients name no streams, and then the pickles tell."""
        if spec.stream:
            return [turn.spec.stream for turn in self._turns].index(spec.stream)
        return [turn.spec for turn in self._turns].index(spec)

    def _enter(self, number: int) -> None:
        leaving = self._current
        if leaving == number:
            return
        self._current = number
        if leaving is not None:
            read = holders.read
            self._bindings[leaving] = [(at, name, read(at, name)) for at, name, _ in self._bindings[leaving]]
        for holder, name, value in self._bindings[number]:
            holders.write(holder, name, value)
        if self._contested:
            now = settings.current(self._contested)
            if leaving is not None:
                self._settings[leaving] = now
            if now != self._settings[number]:
                settings.apply(self._settings[number])


def _split_digest(task: Task) -> int:
    """A digest of what the split holds, so that a file's draws stay the same when other files come or go."""
    held: Any
    if task.HasField("files"):
        held = [(shown_name(part.file), part.start, part.end) for part in task.files.ranges]
    elif task.HasField("rows"):
        held = task.rows.first_position, sum(part.end - part.start for part in task.rows.ranges)
    else:
        held = task.partition.first_bucket, task.partition.end_bucket or -task.attempt.task
    return xxh3_128_intdigest(repr(held).encode())


def _check_locale(wanted: tuple[str, ...]) -> None:
    before = settings.current(["locale"])
    settings.apply({"locale": wanted})
    is_known = settings.current(["locale"])["locale"] == wanted
    settings.apply(before)
    if not is_known:
        raise UsageError(f"the script has set the locale {max(wanted, key=len)}, which this worker lacks")
