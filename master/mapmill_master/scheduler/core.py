"""The scheduler: a state machine with no sockets, files, threads or real clock.

Its owner advances `clock`, calls one event method, commits the writes in `outbox` to the journal, and carries
out the decisions that the outbox then releases. An event consults `policy/` and changes `state/`. `tick` must
come several times a second. A `caller` is any object by which the owner can route a Reply.

A job's stages are cut into tasks as their inputs finish. Workers pull attempts at those tasks, and the first
attempt to report output wins. Wins, lost outputs and bucket groupings are journalled. Running attempts are
not: after a restart, heartbeats say what each worker still runs.
"""

from collections.abc import Iterable

from mapmill_common.proto.job_pb2 import Job
from mapmill_common.proto.master_pb2 import HeartbeatRequest, JobStatus, KeepJobsRequest, ReportTaskRequest
from mapmill_common.proto.task_pb2 import Assignment
from mapmill_master.refusals import Refusal, Unknown
from mapmill_master.scheduler.clock import Clock
from mapmill_master.scheduler.outbox import Dismiss, Key, Outbox, Reply
from mapmill_master.scheduler.policy.lifecycle import Lifecycle
from mapmill_master.scheduler.policy.placement import Placement, Pull
from mapmill_master.scheduler.policy.reconciliation import Reconciler
from mapmill_master.scheduler.policy.recovery import Recovery
from mapmill_master.scheduler.policy.retention import ENDED_JOBS_KEPT, JobArchive
from mapmill_master.scheduler.state.attempts import AttemptTable
from mapmill_master.scheduler.state.job_state import JobEvent, JobState
from mapmill_master.scheduler.state.workers import WorkerRegistry
from mapmill_master.scheduler.status import status_of, waiting_for

TICK_SECONDS = 0.1
_EXPIRY_SECONDS = 10.0
DISK_FULL = "the disk is full, and this job held the most of it; free some space and run the job again"


class Scheduler:
    def __init__(self, cluster_id: str, start_count: int, now: float, embedded: bool = False) -> None:
        self.cluster_id = cluster_id
        self.start_count = start_count
        self.clock = clock = Clock(now)
        self.outbox = outbox = Outbox()
        self.workers = WorkerRegistry(clock)
        self.attempts = AttemptTable(start_count, clock, outbox)
        self.archive = JobArchive(cluster_id, embedded, clock, outbox)
        self.lifecycle = Lifecycle(cluster_id, self.archive, self.attempts, clock, outbox)
        self.jobs = self.lifecycle.jobs
        self._recovery = Recovery(self.lifecycle, self.workers, self.attempts, clock, outbox)
        self._reconciler = Reconciler(self.lifecycle, self._recovery, self.attempts, clock, outbox)
        self._placement = Placement(self.jobs, self.workers, self.attempts, clock, outbox)
        self._next_expiry = _EXPIRY_SECONDS

    def restore(self, entries: Iterable[tuple[Key, bytes]]) -> None:
        self.lifecycle.restore(entries)

    def tick(self) -> None:
        for worker in self.workers.silent():
            self.worker_lost(worker.id)
            self.outbox.decide(Dismiss(worker.id))
        self._placement.refill_budget()
        self._placement.serve_waiting()
        self._placement.start_backups()
        self._placement.end_polls()
        self.lifecycle.sweep_strays()
        if self.clock.awake >= self._next_expiry:
            self._next_expiry = self.clock.awake + _EXPIRY_SECONDS
            self.archive.expire()

    def _offer_new_work(self) -> None:
        if self.lifecycle.has_new_work:
            self.lifecycle.has_new_work = False
            self._placement.serve_waiting()

    # From clients

    def knows(self, job_id: str) -> bool:
        return job_id in self.jobs or job_id in self.archive.statuses

    def status(self, job_id: str) -> JobStatus:
        if job := self.jobs.get(job_id):
            status = status_of(job)
            status.waiting_for = waiting_for(job, self.workers, bool(self._placement.waiting))
            return status
        if job_id in self.archive.statuses:
            return self.archive.status(job_id)
        raise Unknown(f"there is no job {job_id[:64]!r}; the latest {ENDED_JOBS_KEPT:,} are remembered")

    def submit(self, job: Job) -> None:
        """Admit a job that has been validated and pinned. A repeated id is ignored."""
        if self.knows(job.id):
            return
        if problem := self.workers.version_problem(job.code.python_version):
            raise Refusal(problem)
        self.lifecycle.admit(job)
        self._offer_new_work()

    def cancel(self, job_id: str) -> None:
        job = self.jobs.get(job_id)
        if job and job.apply(JobEvent.CANCEL):
            self.lifecycle.end(job, JobStatus.CANCELLED)

    def keep(self, request: KeepJobsRequest) -> None:
        for job_id in request.keep:
            self.archive.renew(job_id)
        for job_id in request.release:
            self.archive.release(job_id)

    # From workers

    def heartbeat(self, worker_id: str, beat: HeartbeatRequest, is_first: bool) -> None:
        worker = self.workers.alive.get(worker_id)
        if is_first:
            worker = worker or self.workers.join(beat.info)
            self.workers.cache_index.forget(worker_id)
        if worker is None:
            return
        worker.heard_at, worker.load = self.clock.awake, beat.load
        self.workers.cache_index.remove(worker_id, beat.evicted)
        self.workers.cache_index.add(worker_id, beat.cached)
        self._reconciler.renew(worker, beat.attempts)
        self._offer_new_work()

    def worker_lost(self, worker_id: str) -> None:
        if worker := self.workers.alive.get(worker_id):
            self.workers.remove(worker)
            self._placement.end_polls(worker)
            self._reconciler.revoke(worker)
            self._offer_new_work()

    def pull(self, caller: object, worker_id: str) -> None:
        worker = self.workers.alive.get(worker_id)
        if worker is None:
            raise Unknown("this worker has no open heartbeat")
        if assignment := self._placement.assign(worker):
            self.outbox.decide(Reply(caller, assignment))
        else:
            self._placement.waiting[caller] = Pull(worker, self.clock.awake)

    def pull_abandoned(self, caller: object) -> None:
        self._placement.waiting.pop(caller, None)

    def report(self, caller: object, request: ReportTaskRequest) -> None:
        worker = self.workers.alive.get(request.worker_id)
        if worker:
            self.workers.cache_index.add(worker.id, request.cached)
            worker.is_leaving |= request.leaving
        late: dict[str, None] = {}
        for report in request.reports:
            if report.attempt.job_id in self.jobs:
                self._reconciler.settle(worker, report)
            elif report.attempt.job_id in self.archive.statuses:
                late[report.attempt.job_id] = None
        for job_id in late:
            self.lifecycle.sweep(job_id)
        assignment = self._placement.assign(worker) if worker and request.pull else None
        self.outbox.decide(Reply(caller, assignment or Assignment()))
        self._offer_new_work()

    # From the store

    def files_lost(self, job_id: str, paths: list[str], problem: str) -> None:
        job = self.jobs.get(job_id)
        if job and job.apply(JobEvent.FILES_LOST):
            self._recovery.files_lost(job, paths, problem)
            self._offer_new_work()

    def disk_full(self) -> None:
        """Fail the job that holds the most files, unless no job holds any."""
        jobs = (job for job in self.jobs.values() if job.state is not JobState.PUBLISHING)
        largest = max(jobs, key=lambda job: job.stored_bytes, default=None)
        if largest and largest.stored_bytes:
            self.lifecycle.fail(largest, DISK_FULL)

    def begin_publishing(self, job_id: str) -> bool:
        """Return whether the job may be published. If so, it can no longer be cancelled."""
        job = self.jobs.get(job_id)
        if job is None or not job.apply(JobEvent.BEGIN_PUBLISH):
            return False
        job.entry.publishing = True
        job.save()
        return True

    def parts_lost(self, job_id: str, paths: list[str]) -> None:
        job = self.jobs.get(job_id)
        if job and job.apply(JobEvent.PARTS_LOST):
            if job.entry.outdated_splits:
                job.start_over()
            self.files_lost(job_id, paths, f"{paths[0]} is missing or has the wrong size")

    def published(self, job_id: str, error: str | None) -> None:
        if job := self.jobs.get(job_id):
            self.lifecycle.end(job, JobStatus.SUCCEEDED if error is None else JobStatus.FAILED, error or "")
