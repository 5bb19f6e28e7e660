"""What a piece of the user's code that runs once for a job has done on the side."""

from collections.abc import Iterator
from types import FunctionType, ModuleType
from typing import Any

from mapmill_common.capture import holders, settings
from mapmill_common.capture.holders import CACHED_FUNCTION, is_bookkeeping
from mapmill_common.capture.parts import WRAPPERS, parts_of
from mapmill_worker.user_code.snapshot import Snapshot, Variables
from mapmill_worker.user_code.stages import LoadedStage, advanced


class Effects:
    """Since it was made."""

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


class LateImport:
    """An own module that the script had not imported, as its import left it."""

    def __init__(self, module: ModuleType, effects: Effects) -> None:
        self.module = module
        self._must_run_again = effects.changed_variables() or bool(effects.changed_settings())
        found: list[Any] = []
        self._snapshot = Snapshot(_values_of(module, module.__name__, found, set()))
        self._variables = Variables(found)

    def restore(self) -> bool:
        self._variables.restore()
        return not self._must_run_again and self._snapshot.restore()

    def check_generators(self) -> None:
        if self._snapshot.advanced_generator() is not None:
            raise advanced(f"the module {self.module.__name__}")


def _values_of(holder: Any, module: str, found: list[Any], seen: set[int]) -> Iterator[Any]:
    """Those of a holder, and of the classes and functions in it. It adds every holder to `found`."""
    seen.add(id(holder))
    if type(holder) not in WRAPPERS:
        found += holder, *(getattr(holder, "__closure__", None) or () if type(holder) is FunctionType else ())
    for name, value in (parts_of(holder) or {}).items():
        if not is_bookkeeping(name) and id(value) not in seen:
            yield value
            is_code = isinstance(value, type | FunctionType) and value.__module__ == module
            if is_code or type(value) in (staticmethod, classmethod, property, CACHED_FUNCTION):
                yield from _values_of(value, module, found, seen)
