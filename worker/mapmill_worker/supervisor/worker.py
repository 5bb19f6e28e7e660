"""The supervisor: the part of a worker that talks to the master. It never runs users' functions.

One thread keeps the heartbeat and one serves each slot. The thread that calls `run` begins and ends each
registration with the master, and is the only one that stops anything.
"""

import math
import os
import socket
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from queue import Empty, SimpleQueue

from mapmill_common import layout
from mapmill_common.errors import UsageError
from mapmill_common.proto.master_pb2 import WorkerInfo
from mapmill_common.rpc.connection import ClusterChanged, Connection
from mapmill_common.store.locations import is_plain, open_store
from mapmill_common.store.remote import RemoteStore
from mapmill_worker.cache.disk_cache import DiskCache
from mapmill_worker.cache.reports import CacheReporter
from mapmill_worker.messages import Setup
from mapmill_worker.reaper import Reaper
from mapmill_worker.supervisor.executor_handles import ExecutorProcess, InlineExecutor
from mapmill_worker.supervisor.heartbeat import HEARTBEAT_SECONDS, Registration
from mapmill_worker.supervisor.resources import LoadMeter, default_cache_bytes, slots_and_memory
from mapmill_worker.supervisor.slot import Slot

_LEAVE_SECONDS = 2.0
_REJOIN_SECONDS = 0.1


@dataclass(frozen=True)
class WorkerSettings:
    master: str
    secret: str | None = field(repr=False)
    shared: str | None
    """The cluster's store. If None, files are reached through the master."""
    slots: int | None
    memory_bytes: int | None
    """The memory budget of each executor."""
    http: str | None = None
    in_process: bool = False
    cache_bytes: int | None = None
    """Disk for copies of remote input, for all executors together. 0 turns the cache off."""
    temporary_store: bool = False
    """The store is a folder that ends with this process."""


class Supervisor:
    def __init__(self, settings: WorkerSettings) -> None:
        """Start the executors at once, so that they load while the master starts."""
        self._settings = settings
        slots, self._memory_bytes = slots_and_memory(settings.slots, settings.memory_bytes)
        shared = settings.shared
        self._shared = os.path.abspath(shared) if shared is not None and is_plain(shared) else shared
        self._connection = self._connect()
        self._registration: Registration | None = None
        self._cluster_id = ""
        self._load = LoadMeter()
        self._slots: list[Slot] = []
        self._stopping = False
        # Unlike a lock or an event, this queue is safe to use in a signal handler.
        self._events: SimpleQueue[object] = SimpleQueue()
        self._metrics = None
        if settings.http:
            from mapmill_worker.supervisor.metrics import Metrics

            self._metrics = Metrics(settings.http, self._slots, self._load, self._is_connected)
        self._cache = Reaper("cache")
        cache_bytes = (
            default_cache_bytes(self._cache.folder) if settings.cache_bytes is None else settings.cache_bytes
        )
        self._cache_reporter = CacheReporter(DiskCache(self._cache.folder, cache_bytes))
        setup = Setup(
            settings.master,
            settings.secret,
            self._shared,
            self._memory_bytes,
            self._cache.folder,
            cache_bytes,
            settings.temporary_store,
        )
        start_executor = partial(InlineExecutor if settings.in_process else ExecutorProcess, setup)
        observe = self._metrics.observe if self._metrics else lambda report, result: None
        self._slots += [Slot(start_executor, observe) for _ in range(slots)]

    def run(self) -> None:
        """Work until `stop`. Wait for a master that is away, and raise if the master refuses this worker."""
        try:
            while not self._stopping:
                self._serve_registration()
                if not self._stopping:
                    time.sleep(_REJOIN_SECONDS)
                    self._connection = self._connect()
        finally:
            self._connection.close()
            for slot in self._slots:
                slot.close()
            self._cache.reap()
            if self._metrics:
                self._metrics.close()

    def stop(self) -> None:
        """Hand the tasks back and leave. For any thread, or a signal handler."""
        self._stopping = True
        self._events.put(None)

    def _serve_registration(self) -> None:
        threads: list[threading.Thread] = []
        self._registration = None
        try:
            self._await(self._start(self._check_master))
            if self._stopping:
                return
            self._registration = Registration(
                self._connection, self._new_info(), self._load, self._cache_reporter
            )
            heartbeat = self._start(self._registration.beat)
            threads += [self._start(partial(slot.serve, self._registration)) for slot in self._slots]
            self._await(heartbeat)
            if not self._stopping:
                print("mapmill: the master gave this worker up; joining it again", file=sys.stderr)
        except ClusterChanged:
            print("mapmill: the master has lost its state; joining it as a new worker", file=sys.stderr)
        except BaseException:
            self._stopping = True
            raise
        finally:
            self._end_registration(threads)

    def _end_registration(self, slot_threads: list[threading.Thread]) -> None:
        if self._registration is None:
            self._connection.close()
            return
        if self._stopping:
            self._registration.leave()
            until = time.monotonic() + _LEAVE_SECONDS
            for thread in slot_threads:
                thread.join(max(0.0, until - time.monotonic()))
            self._registration.announce_leaving()
        self._registration.end()
        for thread in slot_threads:
            # A function on the slot's own thread cannot be stopped, and must not keep the program alive.
            thread.join(0 if self._stopping and self._settings.in_process else None)

    def _start(self, work: Callable[[], None]) -> threading.Thread:
        def run() -> None:
            try:
                work()
                self._events.put(thread)
            except BaseException as error:
                self._events.put((connection, error))

        connection = self._connection
        thread = threading.Thread(target=run, name="mapmill-worker", daemon=True)
        thread.start()
        return thread

    def _await(self, thread: threading.Thread) -> None:
        """Wait for `thread` to end or for `stop`. Raise the error of any thread of this registration."""
        while not self._stopping:
            try:
                event = self._events.get(timeout=HEARTBEAT_SECONDS)
            except Empty:
                self._load.measure()
                continue
            if event is thread:
                return
            if isinstance(event, tuple) and event[0] is self._connection:
                raise event[1]

    def _connect(self) -> Connection:
        return Connection(self._settings.master, self._settings.secret, math.inf, math.inf)

    def _check_master(self) -> None:
        cluster_id = self._connection.cluster_id
        if self._shared is not None:
            _check_same_store(self._connection, self._shared)
        elif self._cluster_id not in ("", cluster_id) and not self._stopping:
            for slot in self._slots:  # the executors' connections are bound to the old cluster
                slot.restart_executor()
        self._cluster_id = cluster_id

    def _new_info(self) -> WorkerInfo:
        return WorkerInfo(
            id=os.urandom(8).hex(),
            name=f"{socket.gethostname()}:{os.getpid()}",
            slots=len(self._slots),
            memory_bytes=self._memory_bytes,
            python_version=f"{sys.version_info.major}.{sys.version_info.minor}",
        )

    def _is_connected(self) -> bool:
        return bool(self._registration and self._registration.connected)


def _check_same_store(connection: Connection, shared: str) -> None:
    """A worker with a store of its own would finish tasks whose output nobody else can find."""
    store = open_store(shared)
    marker = layout.upload_path(connection.cluster_id, f"marker-{os.urandom(8).hex()}")
    with RemoteStore(connection).create(marker):
        pass
    advice = "Give the store that the master has, or leave --shared out to reach files through the master"
    try:
        if store.stat(marker) is None:
            raise UsageError(
                f"--shared {shared} is not the store of the master at {connection.address}. {advice}"
            )
        store.delete(marker)
    except PermissionError as error:
        raise UsageError(
            f"--shared {shared} is closed to this user: run as the master's user. {advice}"
        ) from error
