"""A script's use of one cluster, from its start or the first call until it is closed.

gRPC and the protocol load at the first call, so that an embedded cluster is already starting by then.
"""

from __future__ import annotations

import os
import threading
from contextlib import AbstractContextManager, ExitStack
from typing import TYPE_CHECKING, Protocol, Self

from mapmill.arguments import flag
from mapmill.launchers.base import Launcher
from mapmill.scopes import Scope
from mapmill.session import exit_and_fork
from mapmill_common.errors import ClusterError

if TYPE_CHECKING:
    from mapmill.session.link import Link
    from mapmill_common.proto import job_pb2 as pb
    from mapmill_common.store.locations import Stores

_INLINE_BLOB_BYTES = 64 << 10
scope: Scope[Session] = Scope("cluster")


class PendingWrite(Protocol):
    acknowledged: bool

    def wait(self) -> object: ...


class Session:
    def __init__(self, launcher: Launcher) -> None:
        self.launcher = launcher
        self.shares_disk = launcher.shares_disk
        self._process_id = os.getpid()
        self._lock = threading.Lock()
        self._link: Link | None = None
        self._closed = False
        self._writes: list[PendingWrite] = []
        self._blocks = ExitStack()
        exit_and_fork.close_at_exit(self)

    def __enter__(self) -> Self:
        self._blocks.enter_context(self.as_current())
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._blocks.close()
        self.close(wait=kind is not KeyboardInterrupt)

    def as_current(self) -> AbstractContextManager[Session]:
        """Run a `with` block's actions on this cluster, and leave it open afterwards."""
        return scope.holding(self)

    @property
    def link(self) -> Link:
        exit_and_fork.check_not_forked(self._process_id)
        with self._lock:
            if self._closed:
                raise ClusterError("this cluster is closed: use its jobs and results inside its `with` block")
            if self._link is None:
                exit_and_fork.note_grpc_in_use()
                from mapmill.session.link import Link

                self._link = Link(self.launcher)
            return self._link

    @property
    def cluster_id(self) -> str:
        with self.link.translating_errors():
            return self.link.connection.cluster_id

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
        """The bytes as a job refers to them: inside the message if small, or else uploaded."""
        from mapmill_common.proto.job_pb2 import Blob

        if len(data) <= _INLINE_BLOB_BYTES:
            return Blob(data=data)
        with self.link.translating_errors():
            return Blob(path=self.link.uploads.put_bytes(data))

    def upload_file(self, local_path: str | os.PathLike[str], own_name: str | None = None) -> str:
        """Put a file into the store, unless it is there already, and give its path there."""
        with self.link.translating_errors():
            if own_name:
                return self.link.uploads.put_own_file(os.fspath(local_path), own_name)
            return self.link.uploads.put_files([os.fspath(local_path)])[0].path

    def finish_before_closing(self, write: PendingWrite) -> None:
        with self._lock:
            self._writes = [*(other for other in self._writes if not other.acknowledged), write]

    def check_reachable(self) -> Self:
        try:
            self.cluster_id  # noqa: B018
        except BaseException:
            self.close()
            raise
        return self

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
                exit_and_fork.forget(self)
                with ExitStack() as steps:
                    steps.callback(self.launcher.stop)
                    if self._link:
                        self._link.close()


def _finish(writes: list[PendingWrite]) -> None:
    """Wait for every write that nobody has waited for, and raise the first failure."""
    failures: list[Exception] = []
    for write in writes:
        if not write.acknowledged:
            try:
                write.wait()
            except Exception as failure:
                failures.append(failure)
    for other in failures[1:]:
        failures[0].add_note(f"Another write failed too: {other}")
    if failures:
        raise failures[0]
