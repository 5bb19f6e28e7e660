"""A blocking link to the master that outlasts its restarts, and says why when it gives up."""

import errno
import os
import re
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import grpc

from mapmill_common.errors import ClusterError, InputError, OutputExists, StoreError, UsageError
from mapmill_common.proto.files_pb2_grpc import FilesStub
from mapmill_common.proto.master_pb2 import DescribeRequest
from mapmill_common.proto.master_pb2_grpc import MasterStub
from mapmill_common.rpc.channels import CLUSTER_ID_KEY, ERRNO_KEY, STALLED, UNIX, open_channel

T = TypeVar("T")

_RETRY_SECONDS = 0.1
_QUIET_SECONDS = 1.0
_Status = grpc.StatusCode
_AWAY = (_Status.UNAVAILABLE, _Status.DEADLINE_EXCEEDED, _Status.CANCELLED, _Status.INTERNAL)
# A handshake also fails when the master dies in the middle of it, but then no certificate is blamed.
_BAD_CERTIFICATE = re.compile("handshake failed.*(certificate|bad_signature)", re.IGNORECASE)


class MasterAway(ClusterError):
    """The master did not answer in time."""


class SecretRefused(ClusterError):
    """The master holds another secret."""


class ClusterChanged(ClusterError):
    """The master at this address is not the one that was first reached."""


class NotFound(ClusterError):
    """The master does not know this job or worker."""


_REFUSALS: dict[grpc.StatusCode, type[Exception]] = {
    _Status.INVALID_ARGUMENT: UsageError,
    _Status.RESOURCE_EXHAUSTED: UsageError,
    _Status.NOT_FOUND: NotFound,
    _Status.PERMISSION_DENIED: StoreError,
    _Status.ALREADY_EXISTS: OutputExists,
    _Status.ABORTED: InputError,
}


class Connection:
    """Safe to share between threads. Every call of the protocol may be repeated, so all are retried."""

    def __init__(
        self,
        address: str,
        secret: str | None,
        timeout_seconds: float = 600.0,
        first_timeout_seconds: float = 5.0,
    ) -> None:
        """Until the master first answers, the shorter timeout applies, since the address may be wrong."""
        self.address = address
        self._timeout_seconds = timeout_seconds
        self._first_timeout_seconds = min(first_timeout_seconds, timeout_seconds)
        self._channel = open_channel(address, secret)
        self.master = MasterStub(self._channel)
        self.files = FilesStub(self._channel)
        self._cluster_id = ""
        self._closed = threading.Event()
        self._said_away = False

    @property
    def cluster_id(self) -> str:
        if not self._cluster_id:
            info = self.retry(self._describe)
            self._cluster_id = self._cluster_id or info.cluster_id
        return self._cluster_id

    @property
    def metadata(self) -> tuple[tuple[str, str], ...]:
        return ((CLUSTER_ID_KEY, self.cluster_id),)

    def call(self, stub_method: Callable[..., Any], request: object, timeout: float | None = 60.0) -> Any:
        """A unary call. `timeout` is for each try."""
        metadata = self.metadata
        return self.retry(lambda: stub_method(request, timeout=timeout, metadata=metadata))

    def stream(self, stub_method: Callable[..., Any], next_request: Callable[[], object]) -> Iterator[Any]:
        """The answers of a streaming call. After a break, `next_request` says where to go on."""
        metadata = self.metadata

        def begin() -> tuple[Any, Any]:
            call = stub_method(next_request(), metadata=metadata)
            try:
                return call, next(call, None)
            except BaseException:
                call.cancel()
                raise

        while True:
            call, first = self.retry(begin)
            try:
                if first is not None:
                    yield first
                    yield from call
                return
            except grpc.RpcError as error:
                self.raise_unless_away(error)
                self._closed.wait(_RETRY_SECONDS)
            finally:
                call.cancel()

    def retry(self, exchange: Callable[[], T]) -> T:
        """Run something that uses the stubs, again and again while the master is away."""
        away_since = None
        while True:
            try:
                answer = exchange()
            except grpc.RpcError as error:
                self.raise_unless_away(error)
                away_since = away_since or time.monotonic()
                self._wait(time.monotonic() - away_since, error)
            except ValueError:  # how gRPC refuses a closed channel
                self._check_open()
                raise
            else:
                if self._said_away:
                    self._said_away = False
                    print(f"mapmill: reached the master at {self.address}", file=sys.stderr)
                return answer

    def raise_unless_away(self, error: grpc.RpcError) -> None:
        """Raise our own error for a refusal. Return if trying again may help."""
        self._check_open()
        status, details = error.code(), error.details() or ""
        trailers: dict[str, Any] = dict(error.trailing_metadata() or ())  # type: ignore[arg-type]
        if ERRNO_KEY in trailers:
            number = getattr(errno, trailers[ERRNO_KEY], errno.EIO)
            raise OSError(number, os.strerror(number), details) from None
        if status == _Status.UNAVAILABLE and _BAD_CERTIFICATE.search(details):
            raise SecretRefused(
                f"the master at {self.address} refused the secret: set MAPMILL_SECRET to what "
                "`mapmill secret` prints where the master runs"
            ) from None
        if status == _Status.FAILED_PRECONDITION:
            raise ClusterChanged(
                f"the master at {self.address} has lost its state, or is another cluster's: "
                "its earlier jobs and results are gone. Connect again and resubmit"
            ) from None
        if status not in _AWAY and not details.startswith("Stream removed"):
            raise _REFUSALS.get(status, ClusterError)(details or status.name) from None

    def close(self) -> None:
        """Calls that are under way in other threads end with a ClusterError."""
        self._closed.set()
        self._channel.close()

    def _describe(self) -> Any:
        if self.address.startswith(UNIX):
            # Polling for the socket finds a starting master sooner than gRPC's shortest backoff would.
            until = time.monotonic() + min(_QUIET_SECONDS, self._first_timeout_seconds)
            while not os.path.exists(self.address.removeprefix(UNIX)) and time.monotonic() < until:
                if self._closed.wait(0.002):
                    break
        return self.master.Describe(DescribeRequest(), timeout=5.0)

    def _wait(self, away_seconds: float, error: grpc.RpcError) -> None:
        timeout = self._timeout_seconds if self._cluster_id else self._first_timeout_seconds
        details = error.details() or ""
        reason = f": {details}" if details.startswith(STALLED) else ""
        if away_seconds >= timeout:
            raise MasterAway(
                f"no master answers at {self.address}"
                + (reason or f": is `mapmill master` running there? ({details})")
            ) from None
        if away_seconds >= _QUIET_SECONDS and not self._said_away:
            self._said_away = True
            print(f"mapmill: waiting for the master at {self.address}{reason}", file=sys.stderr)
        self._closed.wait(_RETRY_SECONDS)

    def _check_open(self) -> None:
        if self._closed.is_set():
            raise ClusterError(f"the connection to {self.address} is closed") from None
