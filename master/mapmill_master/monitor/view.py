"""A read-only view of the master, for listings, metrics and the status page. Use it on the event loop."""

from collections import Counter
from typing import NamedTuple

from mapmill_common.proto.master_pb2 import JobStatus, WorkerStatus
from mapmill_master.scheduler.core import Scheduler
from mapmill_master.scheduler.state.attempts import AttemptOutcome, AttemptRecord, Observer
from mapmill_master.scheduler.state.workers import LostWorker
from mapmill_master.scheduler.status import shorten, state_of

_LISTED_ERROR_CHARACTERS = 2_000


class ClusterTotals(NamedTuple):
    """Current counts, and counts of events since the master started."""

    tasks_queued: int
    tasks_running: int
    attempts_started: int
    retries_started: int
    backups_started: int
    attempts_ended: Counter[AttemptOutcome]
    workers_lost: int
    jobs: Counter[int]  # by JobStatus.State, both unfinished and ended


class MasterView:
    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self.clock = scheduler.clock

    def jobs(self, ended: int | None = None) -> list[JobStatus]:
        """All jobs, oldest first, without results or skipped records. `ended` limits the ended jobs."""
        scheduler = self._scheduler
        ended_ids = list(scheduler.archive.statuses)[::-1][:ended]
        statuses = []
        for job_id in (*ended_ids, *scheduler.jobs):
            status = scheduler.status(job_id)
            status.ClearField("results")
            status.ClearField("skipped")
            status.error = shorten(status.error, _LISTED_ERROR_CHARACTERS)
            statuses.append(status)
        return sorted(statuses, key=lambda status: status.submitted_at)

    def workers(self) -> list[WorkerStatus]:
        return self._scheduler.workers.statuses()

    def lost_workers(self) -> list[LostWorker]:
        return list(self._scheduler.workers.lost)

    def ended_attempts(self) -> list[AttemptRecord]:
        """The latest attempts, in the order of their ending, without those that were handed back."""
        return list(self._scheduler.attempts.history)

    def running_attempts(self) -> list[AttemptRecord]:
        attempts = self._scheduler.attempts
        return [attempts.record_of(attempt) for attempt in attempts.running.values()]

    def totals(self) -> ClusterTotals:
        scheduler, attempts = self._scheduler, self._scheduler.attempts
        stages = [stage for job in scheduler.jobs.values() for stage in job.active.values()]
        unfinished = Counter[int](map(state_of, scheduler.jobs.values()))
        return ClusterTotals(
            tasks_queued=sum(stage.queued for stage in stages),
            tasks_running=sum(len(stage.running) for stage in stages),
            attempts_started=attempts.started,
            retries_started=attempts.retries,
            backups_started=attempts.backups,
            attempts_ended=attempts.outcomes.copy(),
            workers_lost=scheduler.workers.lost_count,
            jobs=unfinished + scheduler.lifecycle.ended,
        )

    def observe(self, observer: Observer) -> None:
        """Have `observer` called for each attempt as it ends. The observer must not raise."""
        self._scheduler.attempts.observer = observer
