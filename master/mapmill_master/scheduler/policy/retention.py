"""Ended jobs and uploads, and the rule for when each is deleted.

- A result is deleted when it is released, or KEEP_SECONDS after its last renewal. A leased result gets only
  LEASE_SECONDS, but never expires on an embedded master, whose only client may sit in a debugger.
- An upload is deleted when no job has used it for KEEP_SECONDS.
- Neither is deleted while an unfinished job refers to it.
- Of the jobs that hold no result, the latest ENDED_JOBS_KEPT are remembered.
"""

import math
from collections import Counter
from dataclasses import dataclass

from mapmill_common.layout import job_folder, upload_path
from mapmill_common.proto.job_pb2 import Job
from mapmill_common.proto.journal_pb2 import EndedJob, JobEntry, UploadEntry
from mapmill_common.proto.master_pb2 import JobStatus
from mapmill_master.graph import store_paths
from mapmill_master.refusals import Refusal
from mapmill_master.scheduler.clock import Clock
from mapmill_master.scheduler.outbox import Key, Outbox, Sweep

LEASE_SECONDS = 600.0
KEEP_SECONDS = 86_400.0
ENDED_JOBS_KEPT = 1_000
_RENEWAL_SLACK_SECONDS = 3_600.0  # added to each journalled date, so that most uses need no write


@dataclass(slots=True)
class _KeptResult:
    leased: bool
    keep_until: float  # on the clock's `awake` scale if leased, and otherwise on its `now` scale


class JobArchive:
    def __init__(self, cluster_id: str, embedded: bool, clock: Clock, outbox: Outbox) -> None:
        self._embedded = embedded
        self._clock = clock
        self._outbox = outbox
        self._cluster_id = cluster_id.encode()
        self._jobs_folder = job_folder(cluster_id, "")
        self._uploads_folder = upload_path(cluster_id, "")
        self.statuses: dict[str, bytes] = {}
        self._results: dict[str, _KeptResult] = {}
        self._without_result: dict[str, None] = {}  # ended jobs that hold no result, oldest first
        self._uploads: dict[str, float] = {}
        self._uses: dict[str, set[str]] = {}
        """The results, by job id, and the uploads, by path, that each unfinished job refers to."""
        self._users: Counter[str] = Counter()
        self._released_early: set[str] = set()  # unfinished jobs whose result nobody wants

    def status(self, job_id: str) -> JobStatus:
        return JobStatus.FromString(self.statuses[job_id])

    def add(self, status: JobStatus, leased: bool) -> None:
        self._remember(status, leased, self._clock.now + KEEP_SECONDS)
        self._outbox.erase_job(status.id)
        self._save(status)
        self._outbox.decide(Sweep(status.id, _names(status)))
        self._end_uses(status.id)
        if status.id in self._released_early:
            self._released_early.remove(status.id)
            self.release(status.id)
        self._forget_oldest()

    def restore(self, entry: EndedJob) -> None:
        self._remember(entry.status, entry.leased, entry.keep_until)

    def restore_upload(self, path: str, entry: UploadEntry) -> None:
        self._uploads[path] = entry.keep_until

    def _remember(self, status: JobStatus, leased: bool, keep_until: float) -> None:
        self.statuses[status.id] = status.SerializeToString()
        if status.results and not status.results_deleted:
            self._results[status.id] = _KeptResult(leased, self._lease_end() if leased else keep_until)
        else:
            self._without_result[status.id] = None

    def _lease_end(self) -> float:
        return math.inf if self._embedded else self._clock.awake + LEASE_SECONDS

    def _save(self, status: JobStatus) -> None:
        entry = EndedJob(status=status)
        if result := self._results.get(status.id):
            entry.leased, entry.keep_until = result.leased, result.keep_until
        self._outbox.write(Key(status.id), JobEntry(ended=entry).SerializeToString())

    def files_to_keep(self, job_id: str) -> frozenset[str]:
        return _names(self.status(job_id)) if job_id in self._results else frozenset()

    def renew(self, job_id: str) -> None:
        result = self._results.get(job_id)
        if result and result.leased:
            result.keep_until = self._lease_end()
        elif result and result.keep_until < self._clock.now + KEEP_SECONDS:
            result.keep_until = self._clock.now + KEEP_SECONDS + _RENEWAL_SLACK_SECONDS
            self._save(self.status(job_id))

    def release(self, job_id: str) -> None:
        if job_id in self._uses:
            self._released_early.add(job_id)
        elif result := self._results.get(job_id):
            result.keep_until = -math.inf
            self._expire(job_id)

    def expire(self) -> None:
        for job_id in list(self._results):
            self._expire(job_id)
        for path in [path for path, keep_until in self._uploads.items() if keep_until < self._clock.now]:
            del self._uploads[path]
            self._outbox.write(Key(path), None)

    def _expire(self, job_id: str) -> None:
        result = self._results.get(job_id)
        if result is None or job_id in self._users:
            return
        if result.keep_until < (self._clock.awake if result.leased else self._clock.now):
            del self._results[job_id]
            status = self.status(job_id)
            status.results_deleted = True
            status.ClearField("results")
            self._remember(status, False, 0.0)
            self._save(status)
            self._outbox.decide(Sweep(job_id, frozenset()))
            self._forget_oldest()

    def _forget_oldest(self) -> None:
        while len(self._without_result) > ENDED_JOBS_KEPT:
            job_id = next(iter(self._without_result))
            del self._without_result[job_id], self.statuses[job_id]
            self._outbox.write(Key(job_id), None)

    def resolve_results(self, job: Job) -> None:
        """Replace each reference to an earlier job by the files of its result."""
        for stored in (stage.stored for stage in job.stages if stage.stored.job_id):
            job_id = stored.job_id
            status = self.status(job_id) if job_id in self.statuses else None
            if status is None or status.state != JobStatus.SUCCEEDED:
                raise Refusal(f"job {job_id} has no result to read: it is unknown or has not succeeded")
            if any(file.part_name for file in status.results):
                raise Refusal(f"job {job_id} wrote part files, which are read as files")
            if status.results_deleted:
                raise Refusal(f"the result of job {job_id} has expired or was released; compute it again")
            stored.files.extend(status.results)
            stored.job_id = ""

    def begin_uses(self, job: Job) -> None:
        uses = self._uses[job.id] = set()
        # The path of each of the cluster's files has its id. Most small jobs name none, and need no walk.
        names_own_files = self._cluster_id in job.SerializeToString()
        for path in store_paths(job) if names_own_files else ():
            if path.startswith(self._jobs_folder):
                uses.add(path.removeprefix(self._jobs_folder).partition("/")[0])
            elif path.startswith(self._uploads_folder):
                uses.add(self._uploads_folder + path.removeprefix(self._uploads_folder).partition("/")[0])
        self._users.update(uses)

    def _end_uses(self, job_id: str) -> None:
        keep_until = self._clock.now + KEEP_SECONDS
        for used in sorted(self._uses.pop(job_id)):
            self._users[used] -= 1
            if not self._users[used]:
                del self._users[used]
            if not used.startswith(self._uploads_folder):
                self._expire(used)
            elif self._uploads.get(used, 0.0) < keep_until:
                self._uploads[used] = keep_until + _RENEWAL_SLACK_SECONDS
                self._outbox.write(Key(used), UploadEntry(keep_until=self._uploads[used]).SerializeToString())

    def upload_has_expired(self, path: str, written_at: float) -> bool:
        keep_until = max(self._uploads.get(path, 0.0), written_at + KEEP_SECONDS)
        return path not in self._users and keep_until < self._clock.now


def _names(status: JobStatus) -> frozenset[str]:
    files = () if status.results_deleted else status.results
    return frozenset(file.blob.path.rpartition("/")[2] for file in files)
