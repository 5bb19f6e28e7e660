"""Give tasks to free slots."""

from itertools import count, islice
from typing import NamedTuple

from mapmill_common.proto.task_pb2 import Assignment
from mapmill_master.scheduler.clock import Clock
from mapmill_master.scheduler.outbox import Outbox, Reply
from mapmill_master.scheduler.policy.backups import stragglers
from mapmill_master.scheduler.policy.locality import Homes
from mapmill_master.scheduler.state.attempts import Attempt, Ledger, Slot
from mapmill_master.scheduler.state.job import JobRun
from mapmill_master.scheduler.state.planning import plan_of
from mapmill_master.scheduler.state.stage import StageRun
from mapmill_master.scheduler.state.workers import Roster, Worker

POLL_SECONDS = 5.0
BATCH_SECONDS = 0.02
MAX_BATCH_TASKS = 256
FIRST_BATCH_TASKS = 8
SMALL_TASK_BYTES = 16 << 10
MAX_BATCH_ENTRIES = 100_000
ENTRIES_PER_TICK = 4_000_000
"""Every reduce task lists every map. Sent all at once, they would take memory for maps times reduces."""
RETRY_WAIT_SECONDS = 1.0
"""For how long a retry waits for a worker that has not failed it."""
LAST_TRY_WAIT_SECONDS = 300.0
"""The same for the last try of a task that only one worker has failed, since that worker may be broken."""
_RETRIES_LOOKED_AT = 32


class Pull(NamedTuple):
    worker: Worker
    since: float


class Placement:
    def __init__(
        self, jobs: dict[str, JobRun], roster: Roster, ledger: Ledger, clock: Clock, outbox: Outbox
    ) -> None:
        self._jobs = jobs
        self._roster = roster
        self._ledger = ledger
        self._clock = clock
        self._outbox = outbox
        self._turns = count(1)
        self._allowance = ENTRIES_PER_TICK
        self._spent_at_commit = 0
        self.waiting: dict[object, Pull] = {}
        """Long polls by their caller, oldest first."""

    def renew_allowance(self) -> None:
        """But not while what used it up still waits for the journal."""
        if self._allowance > 0 or self._spent_at_commit <= self._outbox.commits:
            self._allowance = ENTRIES_PER_TICK

    def assign(self, worker: Worker) -> Assignment | None:
        if self._allowance <= 0:
            return None
        for job in sorted(self._jobs.values(), key=lambda job: (-job.priority, job.slots, job.last_served)):
            if self._roster.may_serve(worker, job.python_version):
                for stage in job.active.values():
                    if assignment := self._assign_from(stage, worker):
                        return assignment
        return None

    def serve_waiting(self) -> None:
        passed: set[Worker] = set()
        served = []
        for caller, (worker, _) in self.waiting.items():
            if self._allowance <= 0:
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
        """Answer with no tasks the polls of this worker, or else those that have waited long enough."""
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
                for attempt in stragglers(stage, self._clock.awake):
                    self._back_up(attempt)

    def _back_up(self, attempt: Attempt) -> None:
        stage, version = attempt.stage, attempt.stage.job.python_version
        setbacks = stage.setbacks.get(attempt.task)
        shunned = {attempt.worker.id, *(setbacks.failed_on if setbacks else ())}
        if not self._roster.has_other(version, shunned):
            shunned.remove(attempt.worker.id)
        callers = [
            caller
            for caller, (worker, _) in self.waiting.items()
            if worker.id not in shunned and self._roster.may_serve(worker, version)
        ]
        if callers:
            caller = min(callers, key=lambda caller: self.waiting[caller].worker.outrun)
            stage.setbacks_of(attempt.task).backups += 1
            assignment = self._new_assignment(stage)
            self._add(assignment, stage, attempt.task, self.waiting.pop(caller).worker, Slot())
            self._outbox.decide(Reply(caller, assignment))

    def _assign_from(self, stage: StageRun, worker: Worker) -> Assignment | None:
        # A retry goes alone, so that a task that kills its worker takes no others' budgets with it.
        task, size = self._next_retry(stage, worker), 1
        if task is None:
            task = self._next_fresh(stage, worker)
            if task is None:
                return None
            size = self._batch_size(stage, task)
        assignment, slot = self._new_assignment(stage), Slot()
        while task is not None:
            self._add(assignment, stage, task, worker, slot)
            task = self._next_fresh(stage, worker) if slot.attempts < size else None
        return assignment

    def _next_retry(self, stage: StageRun, worker: Worker) -> int | None:
        job = stage.job
        for task, since in islice(stage.retries.items(), _RETRIES_LOOKED_AT):
            setbacks = stage.setbacks[task]
            if worker.id not in setbacks.failed_on:
                return task
            is_last = setbacks.failures + 1 >= job.spec.options.max_attempts and len(setbacks.failed_on) == 1
            has_waited = self._clock.awake - since >= (
                LAST_TRY_WAIT_SECONDS if is_last else RETRY_WAIT_SECONDS
            )
            if has_waited or not self._roster.has_other(job.python_version, setbacks.failed_on):
                return task
        return None

    def _next_fresh(self, stage: StageRun, worker: Worker) -> int | None:
        if stage.homes is None and self._roster.holdings and stage.window is None and stage.plan is None:
            stage.homes = Homes(stage, self._roster.holdings)
        return (
            stage.next_task() if stage.homes is None else stage.homes.next_task(worker.id, self._clock.awake)
        )

    def _batch_size(self, stage: StageRun, first: int) -> int:
        assert stage.splits is not None
        if stage.recent:
            usual_seconds = sorted(stage.recent)[(len(stage.recent) - 1) // 2][0]
            worth = int(BATCH_SECONDS / max(usual_seconds, BATCH_SECONDS / MAX_BATCH_TASKS))
        else:
            # Tasks with little input are likely short. If they are not, the slot soon hands the rest back.
            worth = FIRST_BATCH_TASKS if 0 < stage.splits.sizes[first] < SMALL_TASK_BYTES else 1
        unfinished = min(stage.count, stage.window or stage.count) - len(stage.wins)
        fair = unfinished // max(1, self._roster.slots)
        return min(worth, fair, MAX_BATCH_ENTRIES // stage.splits.entries_per_task)

    def _new_assignment(self, stage: StageRun) -> Assignment:
        if stage.plan is None:
            stage.plan = plan_of(stage)
        stage.job.last_served = next(self._turns)
        others = (
            job for job in self._jobs.values() if job.active and job.last_served and job is not stage.job
        )
        return Assignment(plan=stage.plan, other_jobs=[job.id for job in others])

    def _add(self, assignment: Assignment, stage: StageRun, index: int, worker: Worker, slot: Slot) -> None:
        assert stage.splits is not None
        task = assignment.tasks.add()
        name = task.attempt
        name.number = self._ledger.start(stage, index, worker, slot).number
        name.job_id, name.stage, name.task = stage.job.id, stage.index, index
        name.generation = stage.entry.generation
        stage.splits.describe(index, task)
        self._allowance -= stage.splits.entries_per_task
        self._spent_at_commit = self._outbox.release_commit
        if stage.window is not None and stage.job.limit is not None:
            task.limit = stage.job.limit
