"""The client's line to one master: its calls, its store, its uploads and its leases."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, cast

import grpc

from mapmill.launchers.base import Launcher
from mapmill.session.leases import Leases
from mapmill.session.upload_claims import Claims
from mapmill.session.upload_packs import Packs
from mapmill.session.uploads import Uploads
from mapmill_common.errors import ClusterError
from mapmill_common.proto.job_pb2 import Job
from mapmill_common.proto.master_pb2 import JobRef, JobStatus, JobUpdate, WatchJobRequest
from mapmill_common.rpc.connection import ClusterChanged, Connection, MasterAway, NotFound
from mapmill_common.store.folder import FolderStore
from mapmill_common.store.locations import Stores
from mapmill_common.store.remote import RemoteStore

_BRIEF_PATIENCE_SECONDS = 0.5
_ONE_TRY_SECONDS = 2.0
# Long enough for a busy master. One that is down refuses at once, and a second Ctrl-C ends the wait.
_CANCEL_SECONDS = 10.0


class Link:
    def __init__(self, launcher: Launcher) -> None:
        self._launcher = launcher
        patience = {} if launcher.master_returns else {"patience_seconds": _BRIEF_PATIENCE_SECONDS}
        self.connection = Connection(launcher.address(), launcher.secret, **patience)
        self.master = self.connection.master
        self.remote = RemoteStore(self.connection)
        self.stores = Stores(
            FolderStore(launcher.store_folder, temporary=launcher.shares_disk)
            if launcher.store_folder
            else self.remote
        )
        self.claims = Claims(self.stores.shared, self._has_ended)
        private = self.claims if launcher.shares_disk and launcher.store_folder else None
        self.uploads = Uploads(self.stores.shared, lambda: self.connection.cluster_id, private, self.remote)
        self.packs = Packs(self.uploads)
        self.leases = Leases(lambda request: self.try_once(self.master.KeepJobs, request))
        self.state_lost = False

    def call(self, method: Callable[..., Any], request: object, timeout: float | None = 60.0) -> Any:
        with self.explained():
            return self.connection.call(method, request, timeout)

    def try_once(self, method: Callable[..., Any], request: object) -> None:
        """For a call that is not worth waiting for a master that is away."""
        with suppress(grpc.RpcError, ValueError):  # the second is how gRPC refuses a closed channel
            method(request, timeout=_ONE_TRY_SECONDS, metadata=self.connection.metadata)

    def try_to_cancel(self, job_id: str, on_its_way: Job | None = None) -> JobStatus | None:
        """The job's status afterwards, or None without an answer."""

        def once(method: Callable[..., JobStatus], request: object) -> JobStatus:
            return method(request, timeout=_CANCEL_SECONDS, metadata=self.connection.metadata)

        with suppress(grpc.RpcError, ValueError):
            try:
                return once(self.master.CancelJob, JobRef(job_id=job_id))
            except grpc.RpcError as error:
                if on_its_way is None or error.code() != grpc.StatusCode.NOT_FOUND:
                    raise
            # An interrupted submission may yet arrive. Once the master knows the job, it counts as a repeat.
            on_its_way.awaited = False
            once(self.master.SubmitJob, on_its_way)
            return once(self.master.CancelJob, JobRef(job_id=job_id))
        return None

    def status(self, job_id: str) -> JobStatus:
        return cast(JobStatus, self.call(self.master.GetJob, JobRef(job_id=job_id)))

    def _has_ended(self, job_id: str) -> bool:
        try:
            return self.status(job_id).state >= JobStatus.SUCCEEDED
        except NotFound:  # The master forgets old jobs.
            return True

    def watch(self, request: WatchJobRequest) -> Iterator[JobUpdate]:
        """The job's updates. `request` keeps the position in the log, so no text comes twice."""
        with self.explained():
            for update in self.connection.stream(self.master.WatchJob, lambda: request):
                request.log_position = update.log_position
                yield update

    @contextmanager
    def explained(self) -> Iterator[None]:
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
