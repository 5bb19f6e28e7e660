"""Give tasks to free slots."""

from dataclasses import dataclass
from itertools import count, islice
from typing import NamedTuple

from mapmill_common.proto.task_pb2 import Assignment
from mapmill_master.scheduler.clock import Clock
from mapmill_master.scheduler.outbox import Outbox, Reply
from mapmill_master.scheduler.policy.backups import stragglers
from mapmill_master.scheduler.policy.locality import next_local_task, queue_by_locality
from mapmill_master.scheduler.state.attempts import AttemptTable, RunningAttempt, SlotUse
from mapmill_master.scheduler.state.job import JobRun
from mapmill_master.scheduler.state.planning import plan_of
from mapmill_master.scheduler.state.stage import StageRun
from mapmill_master.scheduler.state.workers import Worker, WorkerRegistry

POLL_SECONDS = 5.0
BATCH_SECONDS = 0.02
MAX_BATCH_TASKS = 256
FIRST_BATCH_TASKS = 8
SMALL_TASK_BYTES = 16 << 10
MAX_BATCH_ENTRIES = 100_000
ENTRIES_PER_TICK = 4_000_000
"""A budget for the size of assignments, since each reduce task's message lists every map task."""
RETRY_WAIT_SECONDS = 1.0  # how long a retry waits for a worker that has not failed the task
LAST_TRY_WAIT_SECONDS = 300.0
"""How long a task's last try waits for a second worker, since the one that failed it may be broken."""
_RETRIES_LOOKED_AT = 32


class Pull(NamedTuple):
    worker: Worker
    since: float


@dataclass
class Placement:
    _jobs: dict[str, JobRun]
    _workers: WorkerRegistry
    _attempts: AttemptTable
    _clock: Clock
    _outbox: Outbox

    def __post_init__(self) -> None:
        self._turns = count(1)
        self._budget = ENTRIES_PER_TICK
        self._spent_at_commit = 0
        self.waiting: dict[object, Pull] = {}  # open long polls by their caller, oldest first

    def refill_budget(self) -> None:
        """Refill the per-tick budget, unless the assignments that spent it still await a journal commit."""
        if self._budget > 0 or self._spent_at_commit <= self._outbox.commits:
            self._budget = ENTRIES_PER_TICK

    def assign(self, worker: Worker) -> Assignment | None:
        if self._budget <= 0:
            return None
        for job in sorted(self._jobs.values(), key=lambda job: (-job.priority, job.slots, job.last_served)):
            if self._workers.may_serve(worker, job.python_version):
                for stage in job.active.values():
                    if assignment := self._assign_from(job, stage, worker):
                        return assignment
        return None

    def serve_waiting(self) -> None:
        passed: set[Worker] = set()
        served = []
        for caller, (worker, _) in self.waiting.items():
            if self._budget <= 0:
                break
            if worker in passed:
                continue
            if assignment := self.assign(worker):
                served.append(caller)
                self._outbox.decide(Reply(caller, assignment))
            elif any(stage.has_work for job in self._jobs.values() for stage in job.active.values()):
                passed.add(worker)
            else:
                break
        for caller in served:
            del self.waiting[caller]

    def end_polls(self, of_worker: Worker | None = None) -> None:
        """Send an empty answer to the polls of `of_worker`, or by default to polls that have timed out."""
        oldest = self._clock.awake - POLL_SECONDS
        for caller, pull in list(self.waiting.items()):
            if pull.worker is of_worker if of_worker else pull.since < oldest:
                del self.waiting[caller]
                self._outbox.decide(Reply(caller, Assignment()))

    def start_backups(self) -> None:
        for job in self._jobs.values():
            for stage in job.active.values():
                if not self.waiting:
                    return
                for attempt in stragglers(job, stage, self._attempts, self._clock.awake):
                    self._back_up(attempt)

    def _back_up(self, attempt: RunningAttempt) -> None:
        job, stage, version = attempt.job, attempt.stage, attempt.job.python_version
        retry = stage.retry_states.get(attempt.task)
        excluded = {attempt.worker.id, *(retry.failed_on if retry else ())}
        if not self._workers.has_other(version, excluded):
            excluded.remove(attempt.worker.id)
        callers = [
            caller
            for caller, (worker, _) in self.waiting.items()
            if worker.id not in excluded and self._workers.may_serve(worker, version)
        ]
        if callers:
            caller = min(callers, key=lambda caller: self.waiting[caller].worker.races_lost)
            stage.retry_state(attempt.task).backups += 1
            assignment = self._new_assignment(job, stage)
            self._add(assignment, job, stage, attempt.task, self.waiting.pop(caller).worker, SlotUse())
            self._outbox.decide(Reply(caller, assignment))

    def _assign_from(self, job: JobRun, stage: StageRun, worker: Worker) -> Assignment | None:
        # A retry is never batched, so that a task that kills its worker costs no other task a try.
        task, size = self._next_retry(job, stage, worker), 1
        if task is None:
            task = self._next_fresh(stage, worker)
            if task is None:
                return None
            size = self._batch_size(stage, task)
        assignment, slot = self._new_assignment(job, stage), SlotUse()
        while task is not None:
            self._add(assignment, job, stage, task, worker, slot)
            task = self._next_fresh(stage, worker) if slot.attempts < size else None
        return assignment

    def _next_retry(self, job: JobRun, stage: StageRun, worker: Worker) -> int | None:
        for task, since in islice(stage.retries.items(), _RETRIES_LOOKED_AT):
            retry = stage.retry_states[task]
            if worker.id not in retry.failed_on:
                return task
            is_last = retry.failures + 1 >= job.spec.options.max_attempts and len(retry.failed_on) == 1
            timeout = LAST_TRY_WAIT_SECONDS if is_last else RETRY_WAIT_SECONDS
            has_waited = self._clock.awake - since >= timeout
            if has_waited or not self._workers.has_other(job.python_version, retry.failed_on):
                return task
        return None

    def _next_fresh(self, stage: StageRun, worker: Worker) -> int | None:
        cache_index = self._workers.cache_index
        if stage.locality is None and cache_index and stage.task_cap is None and stage.plan is None:
            stage.locality = queue_by_locality(stage, cache_index)
        if stage.locality is None:
            return stage.next_task()
        return next_local_task(stage, stage.locality, worker.id, self._clock.awake)

    def _batch_size(self, stage: StageRun, first: int) -> int:
        assert stage.splits is not None
        if stage.recent:
            usual_seconds = sorted(stage.recent)[(len(stage.recent) - 1) // 2][0]
            worth = int(BATCH_SECONDS / max(usual_seconds, BATCH_SECONDS / MAX_BATCH_TASKS))
        else:
            # Tasks with little input are likely short. If not, the worker hands the rest of the batch back.
            worth = FIRST_BATCH_TASKS if 0 < stage.splits.sizes[first] < SMALL_TASK_BYTES else 1
        unfinished = min(stage.count, stage.task_cap or stage.count) - len(stage.wins)
        fair = unfinished // max(1, self._workers.slots)
        return min(worth, fair, MAX_BATCH_ENTRIES // stage.splits.entries_per_task)

    def _new_assignment(self, job: JobRun, stage: StageRun) -> Assignment:
        if stage.plan is None:
            stage.plan = plan_of(stage, job.spec, job.folder)
        job.last_served = next(self._turns)
        started = (other for other in self._jobs.values() if other.active and other.last_served)
        return Assignment(plan=stage.plan, other_jobs=[other.id for other in started if other is not job])

    def _add(
        self, assignment: Assignment, job: JobRun, stage: StageRun, index: int, worker: Worker, slot: SlotUse
    ) -> None:
        assert stage.splits is not None
        task = assignment.tasks.add()
        name = task.attempt
        name.number = self._attempts.start(job, stage, index, worker, slot)
        name.job_id, name.stage, name.task = job.id, stage.index, index
        name.generation = stage.entry.generation
        job.describe(stage, index, task)
        self._budget -= stage.splits.entries_per_task
        self._spent_at_commit = self._outbox.release_commit
