"""What a piece of the user's code that runs once for a job has done on the side."""

import functools
from collections.abc import Callable, Iterator
from types import FunctionType, ModuleType
from typing import Any

from mapmill_common.capture import holders, settings
from mapmill_common.capture.holders import CACHED_FUNCTION, is_bookkeeping
from mapmill_common.capture.parts import WRAPPERS, parts_of
from mapmill_worker.user_code.snapshot import Snapshot, Variables
from mapmill_worker.user_code.stages import LoadedStage, advanced

_MISSES_WATCHED = 200


class Effects:
    """Compares the stage's variables and the settings with what they were when this object was made."""

    def __init__(self, stage: LoadedStage) -> None:
        self._variables = Variables(stage.holders)
        steps = [turn.step for turn in stage.turns]
        values = [holders.read(holder, name) for step in steps for holder, name, _ in step.variables]
        self._values = Snapshot([*values, *(step.facts.function for step in steps)])
        self._settings = settings.current(settings.TRAVELLING)

    def changed_variables(self) -> bool:
        return self._variables.has_changed() or self._values.has_changed()

    def changed_settings(self) -> settings.Settings:
        now = settings.current(self._settings)
        return {name: value for name, value in now.items() if value != self._settings[name]}


class WatchedCache:
    """A function with `functools.cache`. Its results outlast a task, but its side effects do not.

    So its misses are watched: the first closely, and many more in brief. Settings that it made are made
    again for later tasks. If it changed variables, as a set-up function does, each task starts with the cache
    empty.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        parameters: dict[str, Any],
        stage: Callable[[], LoadedStage | None],
    ) -> None:
        self.settings: settings.Settings = {}
        self.changes_variables = False
        self._function = function
        self._stage = stage
        self._misses = 0
        # Unlike a function of ours, a partial adds no frame to a recursion, and its target can be changed.
        self._call: Any = functools.partial(self._watched)
        self.cached: Any = functools.update_wrapper(functools.lru_cache(**parameters)(self._call), function)

    def prime(self, value: Any) -> None:
        self.cached.cache_clear()
        self._aim_at(lambda: value)
        self.cached()
        self._aim_at(self._watched)

    def _aim_at(self, function: Callable[..., Any]) -> None:
        self._call.__setstate__((function, (), {}, None))

    def _watched(self, *arguments: Any, **named: Any) -> Any:
        if (stage := self._stage()) is None:
            return self._function(*arguments, **named)
        effects = None if self._misses else Effects(stage)
        before = _outline(stage)
        self._misses += 1
        self._aim_at(self._function)
        try:
            return self._function(*arguments, **named)
        finally:
            if effects:
                self.settings = effects.changed_settings()
            self.changes_variables |= _outline(stage) != before or bool(
                effects and effects.changed_variables()
            )
            if self._misses < _MISSES_WATCHED and not self.changes_variables:
                self._aim_at(self._watched)


def _outline(stage: LoadedStage) -> list[tuple[int, int]]:
    """Which value each variable has, and the size of those that are containers."""
    values = (holders.read(holder, name) for turn in stage.turns for holder, name, _ in turn.step.variables)
    return [(id(value), len(value) if type(value) in (dict, list, set) else 0) for value in values]


class LateImport:
    """An own module that the script had not imported, as its import left it."""

    def __init__(self, module: ModuleType, effects: Effects) -> None:
        self.module = module
        self._must_run_again = effects.changed_variables() or bool(effects.changed_settings())
        found: list[Any] = []
        self._snapshot = Snapshot(_values_of(module, module.__name__, found, set()), to_restore=True)
        self._variables = Variables(found)

    def restore(self) -> bool:
        self._variables.restore()
        return not self._must_run_again and self._snapshot.restore()

    def check_generators(self) -> None:
        if self._snapshot.advanced_generator() is not None:
            raise advanced(f"the module {self.module.__name__}")


def _values_of(holder: Any, module: str, found: list[Any], seen: set[int]) -> Iterator[Any]:
    """The values of a holder, and of the classes and functions in it. It adds every holder to `found`."""
    seen.add(id(holder))
    if type(holder) not in WRAPPERS:
        found += holder, *(getattr(holder, "__closure__", None) or () if type(holder) is FunctionType else ())
    for name, value in (parts_of(holder) or {}).items():
        if not is_bookkeeping(name) and id(value) not in seen:
            yield value
            is_code = isinstance(value, type | FunctionType) and value.__module__ == module
            if is_code or type(value) in (staticmethod, classmethod, property, CACHED_FUNCTION):
                yield from _values_of(value, module, found, seen)
