"""A job that has been submitted: follow it, wait for it, cancel it, read its result."""

from __future__ import annotations

import os
import sys
import threading
import warnings
import weakref
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple, Self

from mapmill.display.function_output import LogPrinter
from mapmill.display.progress import Progress
from mapmill.display.text import printable
from mapmill_common.errors import ClusterError, JobCancelled, JobFailed
from mapmill_common.proto.master_pb2 import JobRef, JobStatus, WatchJobRequest

if TYPE_CHECKING:
    from mapmill.capture.lineage import Lineage
    from mapmill.session.session import Session
    from mapmill_common.proto.job_pb2 import Destination, Job, StoredFile

_ENDED = (JobStatus.SUCCEEDED, JobStatus.FAILED, JobStatus.CANCELLED)
_LONGEST_ERROR = 200
_thread = threading.local()


class SkippedRecord(NamedTuple):
    """A record that `skip_bad_records` passed over. `path` and `line` are None if it came from no file."""

    path: str | None
    line: int | None
    record: str
    error: str


class JobHandle:
    """The base of `Job`, which adds `result` in `dataset.py` to avoid an import circle.

    Methods that start with `_` are hidden from users, and are also called by other modules of `session`.
    """

    def __init__(
        self, cluster: Session, status: JobStatus, leased: bool = False, download: Destination | None = None
    ) -> None:
        """A leased result is kept while this object lives. `download` is where `wait` puts the parts."""
        self.cluster = cluster
        self.id: str = status.id
        self.name: str = status.name
        self.acknowledged = False
        """The user has learnt how the job ended, or has cancelled it."""
        self.lineage: Lineage | None = None
        """The lineage of the stored result, if this script planned the job."""
        self._status = status
        self._download = download
        self._watch = WatchJobRequest(job_id=self.id)
        self._followed = False
        self._waiting = threading.Lock()
        self._release = weakref.finalize(self, cluster.link.leases.release, self.id)
        self._release.atexit = False  # closing the cluster releases all leases at once
        if leased:
            cluster.link.leases.keep(self.id)
        else:
            self._release.detach()  # another handle of the same job may hold the lease

    def __repr__(self) -> str:
        return f"<Job {self.id} {self.name!r}>"

    @property
    def state(self) -> str:
        """One of "queued", "running", "succeeded", "failed" and "cancelled"."""
        return state_of(self.status())

    @property
    def counters(self) -> dict[str, int]:
        """What `mm.increment` has added up, over the tasks that have finished."""
        return dict(sorted(self.status().counters.items()))

    @property
    def skipped(self) -> list[SkippedRecord]:
        """The records that `skip_bad_records` has passed over."""
        return [
            SkippedRecord(skip.path or None, skip.line or None, skip.record, skip.error)
            for skip in self.status().skipped
        ]

    def status(self) -> JobStatus:
        """All that the master says of the job."""
        return (
            self._status
            if self._status.state in _ENDED
            else self._update_status(self.cluster.link.status(self.id))
        )

    def wait(self) -> Self:
        """Return when the job has succeeded, or raise JobFailed. Ctrl-C cancels the job."""
        return self._wait(None)

    def _wait(self, on_early_result: Callable[[StoredFile], None] | None) -> Self:
        """While the job runs, the callback gets the files that its result will most likely begin with."""
        try:
            with self._waiting:
                if not self._followed:
                    self._follow(on_early_result)
                self.acknowledged = True
                check_succeeded(self._status)
                self._download_output()
                return self
        except KeyboardInterrupt:
            raise cancel_for_interrupt(self) from None
        except ClusterError:
            self.acknowledged = True
            raise

    def cancel(self) -> None:
        """Stop the job. One that has ended stays as it is."""
        if self._status.state not in _ENDED:
            link = self.cluster.link
            self._update_status(link.call(link.master.CancelJob, JobRef(job_id=self.id)))
        self.acknowledged = True

    def _update_status(self, status: JobStatus) -> JobStatus:
        if self._status.state not in _ENDED:  # a late reply must not replace the final status
            self._status = status
        return self._status

    def _follow(self, on_early_result: Callable[[StoredFile], None] | None) -> None:
        if not self._status.complete:
            self._watch_to_the_end(on_early_result)
        self._followed = True
        self.cluster.link.claims.ended(self.id)
        if self._status.state == JobStatus.SUCCEEDED and self._status.skipped and sys.stderr:
            print(_skipped_summary(self.skipped), file=sys.stderr)
        for warning in self._status.warnings:
            warnings.warn(warning, stacklevel=_first_level_outside_mapmill())

    def _watch_to_the_end(self, on_early_result: Callable[[StoredFile], None] | None) -> None:
        link, printer = self.cluster.link, LogPrinter()
        self._watch.early_results = on_early_result is not None
        try:
            # An inline cluster draws no bars, since a debugger may be using the terminal.
            with Progress(self._status, animate=not self.cluster.launcher.in_process) as progress:
                while not self._followed:
                    for update in link.watch(self._watch):
                        progress.status = self._update_status(update.status)
                        if update.logs:
                            with progress.paused():
                                printer.add(update.logs)
                        if on_early_result:
                            for file in update.early_results:
                                on_early_result(file)
                    self._followed = self._status.state in _ENDED
        finally:
            printer.flush()

    def _download_output(self) -> None:
        if self._download is not None:
            from mapmill.session.downloads import download

            with self.cluster.link.translating_errors():
                download(self.cluster.stores, self._status.results, self._download)
            self._download = None
            self._release()


def latest_job() -> JobHandle | None:
    return getattr(_thread, "job", None)


def set_latest_job(job: JobHandle) -> JobHandle:
    _thread.job = job
    return job


def cancel_for_interrupt(job: JobHandle, in_flight: Job | None = None) -> KeyboardInterrupt:
    """Cancel the job, and give an interrupt that says how it ended and has none of gRPC's frames."""
    job.acknowledged = True
    if job._status.state not in _ENDED and (status := job.cluster.link.try_to_cancel(job.id, in_flight)):
        job._update_status(status)
    if job._status.state == JobStatus.CANCELLED:
        return KeyboardInterrupt(f"job {job.id} was cancelled")
    if job._status.state in _ENDED:
        return KeyboardInterrupt(f"job {job.id} had already {state_of(job._status)}")
    return KeyboardInterrupt(f"job {job.id} may still be running; `mapmill cancel {job.id}` stops it")


def set_latest_without_lease(job: JobHandle) -> None:
    """Make `last_job` an unleased copy of an ended job, so that only its dataset keeps the result stored."""
    twin = set_latest_job(type(job)(job.cluster, job.status()))
    twin.acknowledged = twin._followed = True


def state_of(status: JobStatus) -> str:
    return JobStatus.State.Name(status.state).lower()


def check_succeeded(status: JobStatus) -> None:
    if status.state == JobStatus.CANCELLED:
        raise JobCancelled(f"job {status.id} was cancelled")
    if status.state == JobStatus.FAILED:
        raise JobFailed(status.error)


def _skipped_summary(skipped: Sequence[SkippedRecord]) -> str:
    path, line, _, error = skipped[0]
    count = "1 bad record" if len(skipped) == 1 else f"{len(skipped):,} bad records, the first"
    place = "" if path is None else f" at {path}:{line}" if line else f" in {path}"
    if len(error) > _LONGEST_ERROR:
        error = f"{error[:_LONGEST_ERROR]}..."
    return printable(f"mapmill: skipped {count}{place} ({error}); job.skipped lists them")


def _first_level_outside_mapmill() -> int:
    """The `stacklevel` that points a warning at the user's own line."""
    ours = os.path.join(os.path.dirname(os.path.dirname(__file__)), "")
    frame, level = sys._getframe(1), 1
    while frame.f_back and frame.f_code.co_filename.startswith(ours):
        frame, level = frame.f_back, level + 1
    return level
