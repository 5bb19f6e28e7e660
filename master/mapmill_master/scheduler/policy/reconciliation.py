"""Reconcile the attempts that the master has on record with those that a worker lists or reports."""

from collections.abc import Iterable
from dataclasses import dataclass

from mapmill_common.proto.task_pb2 import AttemptId, Report
from mapmill_master.scheduler.clock import Clock
from mapmill_master.scheduler.outbox import Outbox, Stop
from mapmill_master.scheduler.policy.lifecycle import Lifecycle
from mapmill_master.scheduler.policy.recovery import Recovery
from mapmill_master.scheduler.state.attempts import AttemptTable, SlotUse
from mapmill_master.scheduler.state.stage import StageRun
from mapmill_master.scheduler.state.workers import Worker

UNCLAIMED_SECONDS = 1.5
"""If two heartbeats this far apart both omit an attempt, its assignment never reached the worker."""


@dataclass
class Reconciler:
    _lifecycle: Lifecycle
    _recovery: Recovery
    _attempts: AttemptTable
    _clock: Clock
    _outbox: Outbox

    def renew(self, worker: Worker, listed: Iterable[AttemptId]) -> None:
        numbers, unwanted = set(), []
        for name in listed:
            numbers.add(name.number)
            if name.number not in worker.attempts and not self._adopt(worker, name):
                unwanted.append(name.number)
        if unwanted:
            self._outbox.decide(Stop(worker.id, unwanted))
        now = self._clock.awake
        for attempt in [self._attempts.running[number] for number in worker.attempts]:
            if attempt.number in numbers or attempt.sent_at_commit > self._outbox.commits:
                attempt.missing_since = None
            elif attempt.missing_since is None:
                attempt.missing_since = now
            elif now - attempt.missing_since >= UNCLAIMED_SECONDS:
                self._recovery.hand_back(attempt)

    def _adopt(self, worker: Worker, name: AttemptId) -> bool:
        stage = self.stage_to_resume(name)
        if stage is None or name.task in stage.failed_for_good:
            return False
        rivals = self._attempts.of_task(stage, name.task)
        retry = stage.retry_states.get(name.task)
        has_failed = retry is not None and retry.failures > 0
        if has_failed or any(rival.number < self._attempts.first_number for rival in rivals):
            return False
        self._attempts.stop(rivals)  # the rivals began after the restart, so they are behind
        job = self._lifecycle.jobs[name.job_id]
        self._attempts.start(job, stage, name.task, worker, SlotUse(), name.number)
        return True

    def stage_to_resume(self, name: AttemptId) -> StageRun | None:
        """The stage that can still use this attempt, if an earlier start of the master handed it out."""
        job = self._lifecycle.jobs.get(name.job_id)
        stage = job.active.get(name.stage) if job else None
        is_useful = (
            stage is not None
            and 0 < name.number < self._attempts.first_number
            and name.generation == stage.entry.generation
            and name.task < stage.count
            and name.task not in stage.wins
            and name.number != stage.entry.lost_outputs.get(name.task)
        )
        return stage if is_useful else None

    def settle(self, worker: Worker | None, report: Report) -> None:
        name = report.attempt
        if worker and name.number in worker.attempts:
            self._recovery.reported(self._attempts.running[name.number], report)
        elif report.HasField("output") and (stage := self.stage_to_resume(name)):
            stage.entry.attempts += 1
            self._recovery.win(self._lifecycle.jobs[name.job_id], stage, name.task, report)

    def revoke(self, worker: Worker) -> None:
        while worker.attempts:  # losing one attempt can fail its job, which stops other attempts
            self._recovery.lost_with_worker(self._attempts.running[next(iter(worker.attempts))])
