"""The client's connection to one master, with the store, uploads and leases that depend on it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, cast

import grpc

from mapmill.launchers.base import Launcher
from mapmill.session.leases import Leases
from mapmill.session.upload_claims import UploadClaims
from mapmill.session.upload_packs import Packs
from mapmill.session.uploads import Uploads
from mapmill_common.errors import ClusterError
from mapmill_common.proto import master_pb2 as pb
from mapmill_common.proto.job_pb2 import Job
from mapmill_common.rpc.connection import ClusterChanged, Connection, MasterAway, NotFound
from mapmill_common.store.folder import FolderStore
from mapmill_common.store.locations import Stores
from mapmill_common.store.remote import RemoteStore

_BRIEF_TIMEOUT_SECONDS = 0.5
_KEEP_SECONDS = 2.0
# Long enough for a busy master. A master that is down refuses at once, and a second Ctrl-C ends the wait.
_CANCEL_SECONDS = 10.0
_CALL_ERRORS = (grpc.RpcError, ValueError)  # gRPC raises ValueError for a closed channel


class Link:
    def __init__(self, launcher: Launcher) -> None:
        self._launcher = launcher
        timeout = {} if launcher.master_may_restart else {"timeout_seconds": _BRIEF_TIMEOUT_SECONDS}
        self.connection = Connection(launcher.address(), launcher.secret, **timeout)
        self.master = self.connection.master
        self.remote = RemoteStore(self.connection)
        self.stores = Stores(
            FolderStore(launcher.store_folder, temporary=launcher.shares_disk)
            if launcher.store_folder
            else self.remote
        )
        self.claims = UploadClaims(self.stores.shared, self._has_ended)
        private = self.claims if launcher.shares_disk and launcher.store_folder else None
        self.uploads = Uploads(self.stores.shared, lambda: self.connection.cluster_id, private, self.remote)
        self.packs = Packs(self.uploads)
        self.leases = Leases(self._keep_jobs)
        self.state_lost = False

    def call(self, method: Callable[..., Any], request: object, timeout: float | None = 60.0) -> Any:
        with self.translating_errors():
            return self.connection.call(method, request, timeout)

    def _call_once(self, method: Callable[..., Any], request: object, timeout: float) -> Any:
        """Unlike `call`, this does not wait for a master that is away."""
        return method(request, timeout=timeout, metadata=self.connection.metadata)

    def _keep_jobs(self, request: pb.KeepJobsRequest) -> None:
        with suppress(*_CALL_ERRORS):
            self._call_once(self.master.KeepJobs, request, _KEEP_SECONDS)

    def try_to_cancel(self, job_id: str, in_flight: Job | None = None) -> pb.JobStatus | None:
        """The job's status after the cancellation, or None if the master does not answer."""
        cancel = partial(self._call_once, self.master.CancelJob, pb.JobRef(job_id=job_id), _CANCEL_SECONDS)
        with suppress(*_CALL_ERRORS):
            try:
                return cast(pb.JobStatus, cancel())
            except grpc.RpcError as error:
                if in_flight is None or error.code() != grpc.StatusCode.NOT_FOUND:
                    raise
            # An interrupted submission may still arrive. If it is sent now, the late copy is ignored.
            in_flight.awaited = False
            self._call_once(self.master.SubmitJob, in_flight, _CANCEL_SECONDS)
            return cast(pb.JobStatus, cancel())
        return None

    def jobs(self) -> list[pb.JobStatus]:
        found = self.call(self.master.ListJobs, pb.ListJobsRequest())
        return sorted(found.jobs, key=lambda job: job.submitted_at)

    def workers(self) -> list[pb.WorkerStatus]:
        found = self.call(self.master.ListWorkers, pb.ListWorkersRequest())
        return sorted(found.workers, key=lambda worker: worker.info.name)

    def status(self, job_id: str) -> pb.JobStatus:
        return cast(pb.JobStatus, self.call(self.master.GetJob, pb.JobRef(job_id=job_id)))

    def _has_ended(self, job_id: str) -> bool:
        try:
            return self.status(job_id).state >= pb.JobStatus.SUCCEEDED
        except NotFound:  # The master forgets old jobs.
            return True

    def watch(self, request: pb.WatchJobRequest) -> Iterator[pb.JobUpdate]:
        """The job's updates. `request` keeps the position in the log, so no text comes twice."""
        with self.translating_errors():
            for update in self.connection.stream(self.master.WatchJob, lambda: request):
                request.log_position = update.log_position
                yield update

    @contextmanager
    def translating_errors(self) -> Iterator[None]:
        """Replace low-level errors with their cause, such as the death of an embedded cluster."""
        try:
            yield
        except KeyboardInterrupt as interrupt:
            raise KeyboardInterrupt(*interrupt.args) from None  # gRPC's frames would tell the user nothing.
        except ClusterChanged:
            self.state_lost = True
            raise
        except (MasterAway, FileNotFoundError):
            if failure := self._launcher.failure():
                raise ClusterError(failure) from None
            raise

    def close(self) -> None:
        try:
            self.leases.close()
        finally:
            self.connection.close()
