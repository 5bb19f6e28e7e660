"""What an executor has loaded for one job: its modules, classes, functions and caches."""

import pkgutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

from mapmill_common import pickling
from mapmill_common.capture import settings
from mapmill_common.capture.loading import Loaded
from mapmill_common.capture.registry import Registry
from mapmill_common.capture.settings import Settings
from mapmill_common.errors import InputError
from mapmill_common.proto.job_pb2 import Code, Function
from mapmill_common.proto.task_pb2 import StagePlan, Task
from mapmill_common.store.base import Store
from mapmill_worker.blobs import open_blob
from mapmill_worker.user_code.effects import Effects, LateImport, WatchedCache
from mapmill_worker.user_code.modules import OwnModules
from mapmill_worker.user_code.stages import LoadedStage, LoadedStep, functions_of
from mapmill_worker.user_code.turns import Turns


class Interpreter:
    """Knows which settings are in force, so that they need no check after a task that cannot change them."""

    def __init__(self) -> None:
        self.in_force: Settings | None = None

    def apply(self, wanted: Settings) -> None:
        if wanted is not self.in_force:
            settings.apply(wanted)
            self.in_force = wanted


class JobCode(Registry):
    """`wanted` has the settings that its functions refer to by number."""

    is_script = False

    def __init__(self, code: Code, store: Store, scratch: str, wanted: list[Settings], inline: bool) -> None:
        super().__init__()
        self.is_inline = inline
        self._is_remote = not code.working_folder
        here = "{}.{}".format(*sys.version_info)
        if code.python_version not in ("", here):
            raise InputError(f"the job was made by Python {code.python_version}, but this worker has {here}")
        self.modules = OwnModules(code, store, scratch, self._importing, inline)
        self.has_loaded = False
        """The latest task loaded a function, and so may have imported modules."""
        self._store = store
        self._settings = wanted
        self._steps: dict[tuple[bytes, int], LoadedStep] = {}
        self._stage: LoadedStage | None = None
        self._is_running = False
        self._late_imports: list[LateImport] = []
        self._caches: dict[Any, WatchedCache] = {}
        self._is_heavy = False

    def begin(self, plan: StagePlan, task: Task, interpreter: Interpreter) -> Turns:
        self._is_running = False
        self._undo_last_task()
        self.has_loaded = self._stage is None or self._stage.index != plan.stage_index
        stage = self._stage = (
            self._load(plan, interpreter) if self._stage is None or self.has_loaded else self._stage
        )
        wanted = [self._settings_of(turn.spec, turn.step) for turn in stage.turns]
        interpreter.apply(wanted[0] if wanted else self._settings[-1])
        if not stage.leaves_settings or any(other is not wanted[0] for other in wanted):
            interpreter.in_force = None
        self._is_running = True
        return Turns(stage.turns, wanted, task, plan.options.seed)

    def repeats_log_set_up(self) -> bool:
        """Whether each task adds its log handlers anew, since the flag that guards that is put back."""
        steps = [turn.step for turn in self._stage.turns] if self._stage and not self._caches else []
        return any(step.facts.adds_log_handlers for step in steps)

    def check_generators(self) -> None:
        for turn in self._stage.turns if self._stage else ():
            turn.step.check_generators()
        for late in self._late_imports:
            late.check_generators()

    def close(self) -> bool:
        """Says whether enough may be left in circles of references to be worth a collection."""
        self.modules.close()
        has_results = any(cached.cache_info().currsize for cached in self._caches)
        return self._is_heavy or has_results or bool(self.modules.imported)

    # What pickles ask of their registry

    def once(self, token: Any, make: Callable[[], Any]) -> Any:
        found = super().once(token, make)
        if token is not None and type(found) is ModuleType and found.__name__ == "__main__":
            self.modules.add_script(found)
        return found

    def own_module(self, name: str) -> ModuleType:
        return self.modules.module(name)

    def imported(self, name: str, afresh: bool = False) -> ModuleType:
        module = self.modules.module(name)
        if name in self.modules.failures:
            raise self.modules.failures[name]
        if (
            afresh and name in self.modules.copied
        ):  # The script's connections may belong to the script's thread.
            return super().once((name, "afresh"), lambda: self.modules.run_again(name) or module)
        return module

    def cached(self, function: Callable[..., Any], parameters: dict[str, Any]) -> Any:
        cache = WatchedCache(function, parameters, lambda: self._stage if self._is_running else None)
        self._caches[cache.cached] = cache
        return cache.cached

    def prime(self, cached: Any, value: Any) -> None:
        self._caches[cached].prime(value)

    @contextmanager
    def _importing(self, module: ModuleType) -> Iterator[None]:
        """A module that a function imports as it runs has no captured state but that of its import."""
        if not (self._is_running and self._stage):
            yield
            return
        effects = Effects(self._stage)
        yield
        self._late_imports.append(LateImport(module, effects))

    def _undo_last_task(self) -> None:
        if self._stage and (spoilt := self._stage.restore()):
            self._steps = {key: step for key, step in self._steps.items() if step not in spoilt}
            self._stage = None
        if not all(late.restore() for late in self._late_imports):
            for late in self._late_imports:
                self.modules.forget(late.module)
            self._late_imports.clear()
        for cached, cache in self._caches.items():
            if cache.changes_variables:
                cached.cache_clear()

    def _load(self, plan: StagePlan, interpreter: Interpreter) -> LoadedStage:
        self._stage = None
        steps: list[tuple[Function, LoadedStep]] = []
        for spec in functions_of(plan.stage):
            # Two steps of one stage never share a load. Those of different stages take turns with one.
            content = spec.pickle.SerializeToString() + spec.import_path.encode()
            key = content, sum(other.pickle == spec.pickle for other, _ in steps)
            if key not in self._steps:
                interpreter.apply(self._settings[spec.settings])
                in_force, interpreter.in_force = interpreter.in_force, None
                self._steps[key] = LoadedStep(self._loaded(spec))
                if self._steps[key].facts.changes_nothing and not self.modules.imported:
                    interpreter.in_force = in_force
                if self._is_remote and self.modules.imported:
                    # The script's environment did not travel, so what imports have set must stay.
                    made = settings.current(("environment", "folder"))
                    self._settings = [wanted | made for wanted in self._settings]
            steps.append((spec, self._steps[key]))
        self.written = {name for _, step in steps for name in step.facts.written}
        late = [each.module for each in self._late_imports]
        return LoadedStage(plan.stage_index, steps, (m for m in self.modules.imported if m not in late))

    def _loaded(self, spec: Function) -> Loaded:
        if spec.import_path:
            return Loaded(pkgutil.resolve_name(spec.import_path))
        self._is_heavy |= spec.pickle.HasField("path")
        with open_blob(self._store, spec.pickle) as file:
            return pickling.load(file)

    def _settings_of(self, spec: Function, step: LoadedStep) -> Settings:
        wanted = self._settings[spec.settings]
        for cached in step.snapshot.caches:
            if cached in self._caches and self._caches[cached].settings:
                wanted = wanted | self._caches[cached].settings
        return wanted
