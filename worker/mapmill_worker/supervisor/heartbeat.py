"""A worker's time under one id: its heartbeat, the attempts that it holds, and its slots' calls.

The heartbeat stream is opened again after a break, under the same id, and the slots' calls wait for that.
So a master that restarts finds every attempt still running. When the master ends the stream itself, it has
given the worker up: the registration is over, and the supervisor begins another.
"""

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import grpc

from mapmill_common.errors import MapmillError
from mapmill_common.proto.master_pb2 import HeartbeatRequest, PullTaskRequest, ReportTaskRequest, WorkerInfo
from mapmill_common.proto.task_pb2 import Assignment, AttemptId, LogChunk, Report
from mapmill_common.rpc.connection import ClusterChanged, Connection, NotFound, SecretRefused
from mapmill_worker.cache.reports import CacheReporter
from mapmill_worker.supervisor.resources import LoadMeter

HEARTBEAT_SECONDS = 1.0
_CALL_SECONDS = 120.0
_RETRY_SECONDS = 0.05
_GOODBYE_SECONDS = 0.5


class Registration:
    def __init__(
        self, connection: Connection, info: WorkerInfo, load: LoadMeter, cache_reporter: CacheReporter
    ) -> None:
        self.leaving = False
        self.connected = False
        self._connection = connection
        self._metadata = connection.metadata
        self._info = info
        self._load = load
        self._cache_reporter = cache_reporter
        self._over = False
        self._held: dict[int, AttemptId] = {}
        self._polls: set[Any] = set()
        self._changed = threading.Condition()
        self._broken = threading.Event()

    @property
    def active(self) -> bool:
        return not (self.leaving or self._over)

    def holds(self, attempt: AttemptId) -> bool:
        return attempt.number in self._held

    def beat(self) -> None:
        """Keep the heartbeat until the master gives the worker up. Raise any other cause of its end."""
        try:
            for orders in self._connection.stream(self._connection.master.Heartbeat, self._new_stream):
                self._drop(orders.stop)
                with self._changed:
                    self.connected = True
                    self._changed.notify_all()
        finally:
            self._stream_broke()

    def pull(self) -> Assignment:
        return self._call(partial(self._poll, PullTaskRequest(worker_id=self._info.id)))

    def report(
        self, reports: Sequence[Report], logs: Sequence[LogChunk], cached: set[str], pull: bool
    ) -> Assignment:
        reports = [report for report in reports if self.holds(report.attempt)]
        if not (reports or logs):
            return Assignment()
        request = ReportTaskRequest(
            worker_id=self._info.id,
            reports=reports,
            logs=logs,
            cached=self._cache_reporter.unreported(cached),
            pull=pull and self.active,
        )
        method = self._connection.master.ReportTask
        assignment = self._call(lambda: method(request, timeout=_CALL_SECONDS, metadata=self._metadata))
        self._drop([report.attempt.number for report in reports])
        return assignment

    def leave(self) -> None:
        """Take no more tasks. The heartbeat goes on, so that the slots can still hand theirs back."""
        with self._changed:
            self.leaving = True
            for poll in self._polls:
                poll.cancel()
            self._changed.notify_all()

    def announce_leaving(self) -> None:
        """Tell the master, so that scaling down is not counted as a loss. An absent master is not awaited."""
        request = ReportTaskRequest(worker_id=self._info.id, leaving=True)
        with suppress(grpc.RpcError):
            self._connection.master.ReportTask(request, timeout=_GOODBYE_SECONDS, metadata=self._metadata)

    def end(self) -> None:
        with self._changed:
            self._over = True
            self._held.clear()
            self._changed.notify_all()
        self._connection.close()

    def _new_stream(self) -> Iterator[HeartbeatRequest]:
        self._stream_broke()
        self._broken = threading.Event()
        return self._beats(self._broken)

    def _stream_broke(self) -> None:
        self.connected = False
        self._broken.set()

    def _beats(self, broken: threading.Event) -> Iterator[HeartbeatRequest]:
        self._cache_reporter.reset()
        while not broken.is_set():
            cached, evicted = self._cache_reporter.changes()
            with self._changed:
                attempts = list(self._held.values())
            yield HeartbeatRequest(
                info=self._info, load=self._load.latest, attempts=attempts, cached=cached, evicted=evicted
            )
            broken.wait(HEARTBEAT_SECONDS)

    def _poll(self, request: PullTaskRequest) -> Any:
        with self._changed:
            if self.leaving:
                return Assignment()
            poll = self._connection.master.PullTask.future(request, _CALL_SECONDS, self._metadata)
            self._polls.add(poll)
        try:
            return poll.result()
        except grpc.FutureCancelledError:
            return Assignment()
        finally:
            with self._changed:
                self._polls.discard(poll)

    def _call(self, exchange: Callable[[], Assignment]) -> Assignment:
        """Try until the master answers or the registration ends, and hold the tasks in the answer."""
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self.connected or not self.active)
            if self._over or (self.leaving and not self.connected):
                return Assignment()
            try:
                assignment = exchange()
            except ValueError:  # how gRPC refuses a closed channel
                if not self._over:
                    raise
            except grpc.RpcError as error:
                again = self._should_retry(error)
                with self._changed:
                    self._changed.wait(_RETRY_SECONDS)
                if not again:
                    return Assignment()
            else:
                with self._changed:
                    self._held.update((task.attempt.number, task.attempt) for task in assignment.tasks)
                return assignment

    def _should_retry(self, error: grpc.RpcError) -> bool:
        try:
            self._connection.raise_unless_away(error)
        except (NotFound, ClusterChanged, SecretRefused):
            pass  # the heartbeat is about to get the same error, and handles it
        except MapmillError as refusal:
            # Give up the call. Its attempts then go missing from the heartbeat, so the master reruns them.
            if not self._over:
                print(f"mapmill: the master refused a call: {refusal}", file=sys.stderr)
            return False
        return self.active

    def _drop(self, numbers: Sequence[int]) -> None:
        with self._changed:
            for number in numbers:
                self._held.pop(number, None)
