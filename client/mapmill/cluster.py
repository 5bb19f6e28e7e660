"""The cluster that runs the jobs, and the ways to choose it.

gRPC and the protocol load at the first call, so that an embedded cluster is already starting by then.
"""

from __future__ import annotations

import os
import threading
from contextlib import AbstractContextManager, ExitStack
from typing import TYPE_CHECKING

from mapmill import settings
from mapmill.arguments import flag, text
from mapmill.launchers.base import Launcher, Running
from mapmill.scopes import Scope
from mapmill.session import exit_and_fork as lifetime
from mapmill_common.context import inside_function
from mapmill_common.errors import ClusterError, UsageError

if TYPE_CHECKING:
    from mapmill.session.jobs import Job
    from mapmill.session.link import Link
    from mapmill_common.proto import job_pb2 as pb
    from mapmill_common.store.locations import Stores

_INLINE_BLOB_BYTES = 64 << 10
_scope: Scope[Cluster] = Scope("cluster")


class Cluster:
    """A master and its workers. Inside `with cluster:` actions run there, and leaving the block closes it."""

    def __init__(self, launcher: Launcher) -> None:
        self.launcher = launcher
        self.shares_disk = launcher.shares_disk
        self._process_id = os.getpid()
        self._lock = threading.Lock()
        self._link: Link | None = None
        self._closed = False
        self._writes: list[Job] = []
        self._blocks = ExitStack()
        lifetime.close_at_exit(self)

    def __enter__(self) -> Cluster:
        return self._blocks.enter_context(self.as_current())

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._blocks.close()
        self.close(wait=kind is not KeyboardInterrupt)

    def as_current(self) -> AbstractContextManager[Cluster]:
        """Run a block's actions here, and stay open afterwards."""
        return _scope.holding(self)

    @property
    def link(self) -> Link:
        lifetime.check_not_forked(self._process_id)
        with self._lock:
            if self._closed:
                raise ClusterError("this cluster is closed: use its jobs and results inside its `with` block")
            if self._link is None:
                lifetime.note_grpc_in_use()
                from mapmill.session.link import Link

                self._link = Link(self.launcher)
            return self._link

    @property
    def address(self) -> str:
        return self.link.connection.address

    @property
    def stores(self) -> Stores:
        return self.link.stores

    @property
    def usable(self) -> bool:
        return not (self._closed or self.launcher.failure() or (self._link and self._link.state_lost))

    def blob(self, data: bytes) -> pb.Blob:
        """The bytes in the form that a job can refer to."""
        from mapmill_common.proto.job_pb2 import Blob

        if len(data) <= _INLINE_BLOB_BYTES:
            return Blob(data=data)
        with self.link.explained():
            return Blob(path=self.link.uploads.put_bytes(data))

    def upload_file(self, local_path: str | os.PathLike[str], own_name: str | None = None) -> str:
        """Put a file into the store, unless it is there already, and give its path there."""
        with self.link.explained():
            if own_name:
                return self.link.uploads.put_own_file(os.fspath(local_path), own_name)
            return self.link.uploads.put_files([os.fspath(local_path)])[0].path

    def submit(self, job: pb.Job) -> Job:
        """Start a job, with the options that now apply."""
        from mapmill.session.submission import submit

        _check_outside_function()
        started = submit(self, job)
        writes = job.HasField("destination") or any(stage.HasField("to_sql") for stage in job.stages)
        if writes and not self.launcher.outlives_client:
            with self._lock:
                self._writes = [*(write for write in self._writes if not write.settled), started]
        return started

    def job(self, job_id: str) -> Job:
        """A job that was submitted earlier, by any client."""
        from mapmill.session.jobs import Job

        return Job(self, self.link.status(text("job_id", job_id, "20240501-093000-1a2b3c4d5e")))

    def close(self, wait: bool = True) -> None:
        """Disconnect, and end the cluster if it was started here. Its writes finish first."""
        wait = flag("wait", wait)
        if self._closed or self._process_id != os.getpid():
            return
        try:
            if wait:
                _finish(self._writes)
        finally:
            with self._lock:
                already, self._closed = self._closed, True
            if not already:
                lifetime.forget(self)
                with ExitStack() as steps:
                    steps.callback(self.launcher.stop)
                    if self._link:
                        self._link.close()


def connect(address: str, secret: str | None = None) -> Cluster:
    """Reach the master at HOST:PORT.

    The secret defaults to MAPMILL_SECRET, or else to the one that `mapmill master` stored on this machine.
    """
    check_can_start()
    text("address", address, settings.DEFAULT_ADDRESS)
    if secret is not None and not isinstance(secret, str):
        raise UsageError(f'secret must be text, not {type(secret).__name__}; a port goes in "HOST:PORT"')
    cluster = Cluster(Running(address, secret or settings.known_secret()))
    try:
        with cluster.link.explained():
            cluster.link.connection.cluster_id  # noqa: B018
    except BaseException:
        cluster.close()
        raise
    return cluster


def local(workers: int | None = None, memory: int | str | None = None, inline: bool = False) -> Cluster:
    """Start a cluster on this machine.

    workers: how many executors run side by side. Default: MAPMILL_SLOTS, or one for each core; inline, one.
    memory: the engine's budget in each executor, like "512MB", and 256 MB or more. Default: MAPMILL_MEMORY.
    inline: run functions in this process, where `breakpoint()` and mocks work.
    """
    check_can_start()
    slots, memory_bytes = settings.worker_size(workers, memory)
    if flag("inline", inline):
        lifetime.note_grpc_in_use()
        from mapmill.launchers.inline import Inline

        return Cluster(Inline(workers or 1, memory_bytes))
    from mapmill.launchers.embedded import Embedded

    return Cluster(Embedded(slots, memory_bytes))


def chosen_cluster() -> Cluster | None:
    """The cluster that a `with` block or MAPMILL_MASTER names."""
    return current_cluster() if _scope.current() or settings.master_address() else None


def current_cluster() -> Cluster:
    """The cluster of the `with` block, or else MAPMILL_MASTER, or else one that ends with the script."""
    _check_outside_function()
    return _scope.current() or _defaults.cluster()


class _Defaults:
    """The clusters outside any `with` block: one for each setting of the environment, made at first use."""

    def __init__(self) -> None:
        self.reset()
        os.register_at_fork(after_in_child=self.reset)

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._clusters: dict[tuple[str, str | None] | None, Cluster] = {}

    def cluster(self) -> Cluster:
        address = settings.master_address()
        key = (address, settings.given_secret()) if address else None
        with self._lock:
            if key in self._clusters and not self._clusters[key].usable:
                self._clusters.pop(key).close()  # raises if a write was lost with it
            if key not in self._clusters:
                self._clusters[key] = connect(*key) if key else local()
            return self._clusters[key]


_defaults = _Defaults()


def check_can_start() -> None:
    _check_outside_function()
    lifetime.check_not_forked()


def _check_outside_function() -> None:
    if inside_function():
        raise UsageError(
            "an action cannot run inside a function. To combine two datasets, use `join`; or call `to_dict` "
            "on the small one beforehand, and use that dict in the function"
        )


def _finish(writes: list[Job]) -> None:
    """Wait for every write that nobody has waited for, and raise the first failure."""
    failures: list[Exception] = []
    for write in writes:
        if not write.settled:
            try:
                write.wait()
            except Exception as failure:
                failures.append(failure)
    for other in failures[1:]:
        failures[0].add_note(f"Another write failed too: {other}")
    if failures:
        raise failures[0]
