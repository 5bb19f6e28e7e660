"""Let jobs take turns in one process, so that nothing passes from one to the next."""

import gc
import pickle
import random
import sys
import threading
from collections import OrderedDict
from collections.abc import Callable, Collection
from typing import TypeVar

from mapmill_common.capture import logs, settings
from mapmill_common.capture.registry import using
from mapmill_common.capture.settings import Settings
from mapmill_common.proto.job_pb2 import Blob, Code
from mapmill_common.proto.task_pb2 import StagePlan, Task
from mapmill_common.store.base import Store
from mapmill_worker.blobs import open_blob
from mapmill_worker.environment import executor_environment
from mapmill_worker.user_code.jobs import Interpreter, JobCode
from mapmill_worker.user_code.turns import Turns

T = TypeVar("T")

_MOST_JOBS = 64
# Inline slots are threads, and there is one `sys.modules` and one working folder for all.
_inline_turn = threading.Lock()


class UserProcess:
    def __init__(self, store: Store, scratch: str, in_process: bool) -> None:
        self._store = store
        self._scratch = scratch
        self._in_process = in_process
        self._jobs: OrderedDict[str, JobCode] = OrderedDict()
        self._logging: dict[str, logs.Saved] = {}
        self._current = ""
        self._interpreter = Interpreter()
        self._is_touched = False  # Whether the user's code may have changed logging or seeded the generators.
        self._followed: logs.Logging | None = None
        self._own = {} if in_process else settings.current()
        self._own_logging = logs.Saved()
        self._latest_blob = Blob()
        self._latest: tuple[list[Settings], logs.Logging | None] = [], None

    def keep_only(self, job_ids: Collection[str]) -> None:
        ended = [job_id for job_id in self._jobs if job_id not in job_ids]
        ended = ended or list(self._jobs)[:-_MOST_JOBS]
        if self._current in ended:
            self._leave(has_ended=True)
        for job_id in ended:
            self._logging.pop(job_id, None)
        if sum(self._jobs.pop(job_id).close() for job_id in ended):
            gc.collect()

    def run(self, plan: StagePlan, task: Task, work: Callable[[Turns], T]) -> T:
        if not self._in_process:
            return self._run(plan, task, work)
        with _inline_turn:  # The process is the script's, which gets it back after each task.
            self._own, self._own_logging = settings.current(), logs.Saved()
            try:
                return self._run(plan, task, work)
            finally:
                self._leave()
                self._interpreter.in_force = None
                settings.apply(self._own)

    def _run(self, plan: StagePlan, task: Task, work: Callable[[Turns], T]) -> T:
        if plan.job_id != self._current:
            self._enter(plan)
        job = self._jobs[self._current]
        with using(job):
            turns = job.begin(plan, task, self._interpreter)
            self._is_touched |= self._interpreter.in_force is None or bool(job.modules.imported)
            is_due = not self._in_process and (job.has_loaded or not self._followed)
            script = self._taken(plan.code)[1] if is_due else None
            if script and (self._is_touched or script is not self._followed):
                logs.follow(script)
                self._followed = script
            before = logs.Saved() if job.repeats_log_set_up() else None
            try:
                result = work(turns)
            finally:
                if before:
                    before.restore()
            job.check_generators()
        return result

    def _enter(self, plan: StagePlan) -> None:
        self._leave()
        if self._followed and self._followed is not self._taken(plan.code)[1]:
            self._own_logging.restore()
            self._followed = None
        if plan.job_id not in self._jobs:
            usual = {"folder": plan.code.working_folder} if plan.code.working_folder else {}
            wanted = [self._complete(usual), *self._taken(plan.code)[0]]
            self._jobs[plan.job_id] = JobCode(plan.code, self._store, self._scratch, wanted, self._in_process)
        self._jobs.move_to_end(plan.job_id)
        job, self._current = self._jobs[plan.job_id], plan.job_id
        sys.path[:] = dict.fromkeys([*job.modules.paths, *self._own["path"]])
        job.modules.enter()
        if plan.job_id in self._logging:
            self._logging[plan.job_id].restore()
            self._is_touched = True

    def _taken(self, code: Code) -> tuple[list[Settings], logs.Logging | None]:
        """The script's settings and logging. Its next job mostly brings the same."""
        if not code.HasField("settings"):
            return [], None
        if code.settings != self._latest_blob:
            with open_blob(self._store, code.settings) as file:
                taken, logging = pickle.load(file)
            self._latest = list(map(self._complete, taken)), logging
            self._latest_blob.CopyFrom(code.settings)
        return self._latest

    def _leave(self, has_ended: bool = False) -> None:
        if not self._current:
            return
        job_id, self._current = self._current, ""
        self._jobs[job_id].modules.leave()
        if self._in_process:
            self._own_logging.restore()
        elif self._is_touched:
            if not has_ended:
                self._logging[job_id] = logs.Saved()
            self._own_logging.restore()
            self._is_touched, self._followed = False, None
            random.seed()
            if numpy_random := sys.modules.get("numpy.random"):
                numpy_random.seed()

    def _complete(self, taken: Settings) -> Settings:
        """A job's `sys.path` is set as it enters, since a library may add to it at its import."""
        own = {name: value for name, value in self._own.items() if name != "path"}
        if self._in_process:
            own = {name: own[name] for name in settings.TRAVELLING}
        wanted = own | {name: value for name, value in taken.items() if value is not None or name == "socket"}
        if zone := wanted.pop("zone", None):
            wanted["environment"] = wanted["environment"] | {b"TZ": zone}
        elif "environment" in taken and not self._in_process:
            wanted["environment"] = executor_environment(taken["environment"])
        return wanted
