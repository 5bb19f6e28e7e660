"""Admit jobs, restore them from the journal, and decide when each one publishes, fails or ends."""

import heapq
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby

from mapmill_common.layout import job_folder
from mapmill_common.limits import MAX_UNFINISHED_JOBS
from mapmill_common.proto.job_pb2 import Job
from mapmill_common.proto.journal_pb2 import JobEntry, StageEntry, UnfinishedJob, UploadEntry, WinEntry
from mapmill_common.proto.master_pb2 import JobStatus
from mapmill_master.refusals import PastLimit, check_limit
from mapmill_master.scheduler import status
from mapmill_master.scheduler.clock import Clock
from mapmill_master.scheduler.outbox import WHOLE, Announce, Key, Outbox, Publish, Sweep
from mapmill_master.scheduler.policy.limit import LimitedJobRun
from mapmill_master.scheduler.policy.retention import JobArchive
from mapmill_master.scheduler.state.attempts import AttemptTable
from mapmill_master.scheduler.state.job import JobRun
from mapmill_master.scheduler.state.job_state import JobEvent, JobState
from mapmill_master.scheduler.state.wins import Win

STRAY_SECONDS = (1, 3, 6, 10, 20, 40, 80, 160)
"""A stopped or lost attempt may still finish its file, so its job's folder is swept again at these ages."""


@dataclass
class Lifecycle:
    _cluster_id: str
    _archive: JobArchive
    _attempts: AttemptTable
    _clock: Clock
    _outbox: Outbox

    def __post_init__(self) -> None:
        self.jobs: dict[str, JobRun] = {}
        self.ended: Counter[int] = Counter()  # jobs ended since the master started, by JobStatus.State
        self.has_new_work = False
        self._later_sweeps: list[tuple[float, str]] = []

    def admit(self, spec: Job) -> None:
        advice = "wait for some, or cancel them"
        check_limit(len(self.jobs) + 1, MAX_UNFINISHED_JOBS, "unfinished jobs", advice)
        self._archive.resolve_results(spec)
        job = self._new_job(UnfinishedJob(job=spec, submitted_at=self._clock.now))
        job.start()
        job.advance()  # raises PastLimit if the job has too many tasks
        job.save()
        self._register(job)
        self.progress(job)

    def _new_job(self, entry: UnfinishedJob) -> JobRun:
        kind = LimitedJobRun if entry.job.HasField("limit") else JobRun
        return kind(entry, job_folder(self._cluster_id, entry.job.id), self._outbox)

    def _register(self, job: JobRun) -> None:
        self.jobs[job.id] = job
        self._archive.begin_uses(job.spec)
        self.has_new_work = True

    def restore(self, entries: Iterable[tuple[Key, bytes]]) -> None:
        """Rebuild jobs and uploads from the journal's entries, which must be sorted by key."""
        jobs, ended = [], []
        for owner, group in groupby(entries, lambda entry: entry[0].owner):
            (_, data), *stage_entries = group
            if "/" in owner:
                self._archive.restore_upload(owner, UploadEntry.FromString(data))
            elif (entry := JobEntry.FromString(data)).HasField("ended"):
                ended.append(entry.ended)
            else:
                jobs.append(self._restore_job(entry.unfinished, stage_entries))
        for ended_job in sorted(ended, key=lambda entry: entry.status.ended_at):
            self._archive.restore(ended_job)
        for job in sorted(jobs, key=lambda job: job.entry.submitted_at):
            self._register(job)
        # A job that had begun to publish must see its destination before any other job does.
        for job in sorted(self.jobs.values(), key=lambda job: not job.entry.publishing):
            self.progress(job)
            if job.entry.publishing:
                job.apply(JobEvent.BEGIN_PUBLISH)

    def _restore_job(self, entry: UnfinishedJob, entries: Iterable[tuple[Key, bytes]]) -> JobRun:
        job = self._new_job(entry)
        for index, group in groupby(entries, lambda entry: entry[0].stage):
            tasks = {key.task: data for key, data in group}
            stage_entry = StageEntry.FromString(tasks.pop(WHOLE))
            wins = {task: Win.of(WinEntry.FromString(data)) for task, data in tasks.items()}
            job.stages[index].restore(stage_entry, wins)
        job.unreported_attempts = 1  # assume that the earlier master left at least one
        job.start()
        return job

    def progress(self, job: JobRun) -> None:
        """After any change to a job: plan its next stages, and fail, publish or end it if that is due."""
        try:
            self.has_new_work |= job.advance()
        except PastLimit as refusal:
            self.fail(job, str(refusal))
            return
        if job.skipped > job.spec.options.skip_bad_records:
            self.fail(job, status.too_many_skipped(job))
        elif job.all_skipped:
            self.fail(job, status.all_skipped(job.all_skipped))
        elif job.error:
            self.fail(job, job.error)
        elif job.is_complete and not job.spec.HasField("destination"):
            self.end(job, JobStatus.SUCCEEDED)
        elif job.is_complete and job.apply(JobEvent.PARTS_READY):
            parts = job.result_files()
            self._outbox.decide(Publish(job.id, job.spec.destination, parts, job.entry.publishing))

    def fail(self, job: JobRun, error: str) -> None:
        self.end(job, JobStatus.FAILED, error)

    def end(self, job: JobRun, state: JobStatus.State, error: str = "") -> None:
        job.state = JobState.ENDED
        del self.jobs[job.id]
        self._attempts.stop_stages(list(job.active.values()))
        final = status.status_of(job)
        final.state, final.error, final.ended_at = state, status.shorten(error), self._clock.now
        final.skipped.extend(status.skipped_records(job)[: job.spec.options.skip_bad_records])
        if state == JobStatus.SUCCEEDED:
            final.results.extend(job.result_files())
            final.result_rows = sum(stage.wins[task].rows for stage, task in job.result_tasks())
            final.results_deleted = job.spec.HasField("destination")
        self.ended[state] += 1
        self._archive.add(final, job.spec.leased)
        self._outbox.decide(Announce(job.id))
        for age in STRAY_SECONDS if job.unreported_attempts else ():
            heapq.heappush(self._later_sweeps, (self._clock.awake + age, job.id))
        job.dissolve()

    def sweep(self, job_id: str) -> None:
        """Clear a job's folder of all that is not its result, unless the job is unfinished."""
        if job_id not in self.jobs:
            self._outbox.decide(Sweep(job_id, self._archive.files_to_keep(job_id)))

    def sweep_strays(self) -> None:
        while self._later_sweeps and self._later_sweeps[0][0] <= self._clock.awake:
            self.sweep(heapq.heappop(self._later_sweeps)[1])
