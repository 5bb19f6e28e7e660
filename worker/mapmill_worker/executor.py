"""The executor: the process that runs users' functions, one task at a time, for one slot.

The slot sends a Setup, which the executor answers with None, and then a TaskRequest for each TaskResult.
"""

import gc
import io
import math
import os
import pickle
import sys
from contextlib import suppress
from multiprocessing.connection import Connection as Socket

from mapmill_common.limits import MAX_MESSAGE_BYTES
from mapmill_common.proto.task_pb2 import Failure, Report, StagePlan, Task
from mapmill_common.sizes import format_size
from mapmill_common.store.base import Store
from mapmill_common.store.folder import FolderStore
from mapmill_common.store.locations import open_store
from mapmill_worker.cache.cached_store import CachedStores
from mapmill_worker.cache.disk_cache import DiskCache
from mapmill_worker.messages import Setup, TaskRequest, TaskResult
from mapmill_worker.task.runner import TaskRunner

_MAX_REPORT_BYTES = MAX_MESSAGE_BYTES // 2


class Executor:
    def __init__(self, setup: Setup, spill_folder: str, in_process: bool) -> None:
        cache = DiskCache(setup.cache_folder, setup.cache_bytes) if setup.cache_bytes else None
        self._stores = CachedStores(_shared_store(setup), cache, spill_folder)
        self._runner = TaskRunner(self._stores, setup.memory_bytes, spill_folder, in_process)
        self._plan = StagePlan()

    def run(self, request: TaskRequest) -> TaskResult:
        if request.plan is not None:
            self._plan = StagePlan.FromString(request.plan)
            self._runner.process.keep_only({self._plan.job_id, *request.other_jobs})
        task = Task.FromString(request.task)
        reads = self._stores.begin(task)
        report = self._runner.run(self._plan, task)
        if report.HasField("failure") and report.failure.reason != Failure.EXCEPTION:
            self._stores.evict_task_reads()
        data = report.SerializeToString()
        if len(data) > _MAX_REPORT_BYTES:
            message = f"a task's error text and counters may take {format_size(_MAX_REPORT_BYTES)} at most"
            failure = Failure(reason=Failure.FATAL, message=message)
            data = Report(attempt=task.attempt, failure=failure).SerializeToString()
        shuffled = self._plan.stage.HasField("to_shuffle")
        return TaskResult(data, shuffled, reads.chunks, reads.local_bytes, reads.remote_bytes)


def _shared_store(setup: Setup) -> Store:
    if (shared := setup.shared) is not None:
        return FolderStore(shared, temporary=True) if setup.temporary_store else open_store(shared)
    from mapmill_common.rpc.connection import Connection
    from mapmill_common.store.remote import RemoteStore

    # No timeout: a master's absence is not the task's fault, and the supervisor stops unwanted attempts.
    return RemoteStore(Connection(setup.master, setup.secret, math.inf, math.inf))


def main(descriptor: int, spill_folder: str) -> None:
    os.set_inheritable(descriptor, False)
    socket = Socket(descriptor)
    # A function's forked child must neither answer for this process nor hide its death.
    os.register_at_fork(after_in_child=socket.close)
    for stream in (sys.stdout, sys.stderr):
        assert isinstance(stream, io.TextIOWrapper)
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    executor = Executor(socket.recv(), spill_folder, in_process=False)
    gc.freeze()  # so that garbage collections skip the libraries' objects
    socket.send(None)
    while True:
        result = executor.run(socket.recv())
        with suppress(Exception):  # a function may have replaced or closed these streams
            sys.stdout.flush()
            sys.stderr.flush()
        socket.send_bytes(pickle.dumps(result))  # `send` would set up a pickler of its own each time.


if __name__ == "__main__":
    main(int(sys.argv.pop(1)), sys.argv.pop(1))
