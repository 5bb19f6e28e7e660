"""Runs the scheduler on an event loop: gives it the time, commits its writes, carries out its decisions."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from mapmill_common.errors import ClusterError
from mapmill_common.proto.master_pb2 import HeartbeatResponse
from mapmill_master.refusals import DiskFull
from mapmill_master.scheduler.core import TICK_SECONDS, Scheduler
from mapmill_master.scheduler.outbox import Announce, Decision, Dismiss, Reply, Stop, Write

T = TypeVar("T")
HeartbeatQueue = asyncio.Queue[HeartbeatResponse | None]  # a None ends the worker's heartbeat stream

_RETRY_SECONDS = 0.5
_log = logging.getLogger("mapmill.master")


class Driver:
    """Give each event a block with no await in it: `with driver as scheduler: scheduler.tick()`."""

    def __init__(self, scheduler: Scheduler, commit: Callable[[Sequence[Write]], None] | None) -> None:
        """Without `commit`, the scheduler's state lives in memory alone."""
        self.scheduler = scheduler
        self.streams: dict[str, HeartbeatQueue] = {}
        self.watchers: dict[str, set[asyncio.Event]] = {}
        self.on_store_decision: Callable[[Decision], None] = lambda decision: None
        self.on_notice: Callable[[str, str], None] = lambda job_id, text: None  # adds to a job's log
        self.on_disk_full: Callable[[], Awaitable[None]] = lambda: asyncio.sleep(0)
        self.journal_problem: str | None = None  # why the current commit has failed so far
        self._commit = commit
        self._loop = asyncio.get_running_loop()
        self._journal_thread = ThreadPoolExecutor(1, "journal")
        self._tasks: set[asyncio.Task[None]] = set()
        self._offset = 0.0
        self.is_closing = False
        self.crash: asyncio.Future[None] = self._loop.create_future()
        """Gets the error of any background task. The master then exits, and recovers from the journal."""

    def __enter__(self) -> Scheduler:
        # The scheduler's time follows the wall clock forward, as after a laptop's sleep, but never back.
        steady = time.monotonic()
        self._offset = max(self._offset, time.time() - steady)
        self.scheduler.clock.advance(steady + self._offset)
        return self.scheduler

    def __exit__(self, *_: object) -> None:
        outbox = self.scheduler.outbox
        if outbox.has_writes and not outbox.is_committing:
            if self._commit is None:
                outbox.skip_commit()
            else:
                self.spawn(self._write(self._commit, outbox.begin_commit()))
        for decision in outbox.take():
            self._carry_out(decision)

    async def _write(self, commit: Callable[[Sequence[Write]], None], writes: list[Write]) -> None:
        while True:
            try:
                await self._loop.run_in_executor(self._journal_thread, commit, writes)
                break
            except ClusterError as error:
                if self.journal_problem is None:
                    _log.error("%s. Nothing is acknowledged until that works again.", error)
                self.journal_problem = str(error)
                if isinstance(error, DiskFull):
                    await self.on_disk_full()
                await asyncio.sleep(_RETRY_SECONDS)
        self.journal_problem = None
        with self as scheduler:
            scheduler.outbox.end_commit()

    def _carry_out(self, decision: Decision) -> None:
        match decision:
            case Reply(caller=asyncio.Future() as caller):
                if not caller.done():
                    caller.set_result(decision.answer)
            case Stop(worker_id=worker_id, numbers=numbers):
                if responses := self.streams.get(worker_id):
                    responses.put_nowait(HeartbeatResponse(stop=numbers))
            case Dismiss(worker_id=worker_id):
                if responses := self.streams.get(worker_id):
                    responses.put_nowait(None)
            case Announce(job_id=job_id):
                for watcher in self.watchers.get(job_id, ()):
                    watcher.set()
            case _:
                self.on_store_decision(decision)

    def once_durable(self, answer: T) -> asyncio.Future[T]:
        """A future that gives `answer` once every change made so far is in the journal."""
        caller: asyncio.Future[T] = asyncio.Future()
        with self as scheduler:
            scheduler.outbox.decide(Reply(caller, answer))
        return caller

    async def keep_time(self) -> None:
        while True:
            with self as scheduler:
                scheduler.tick()
            await asyncio.sleep(TICK_SECONDS)

    def spawn(self, work: Coroutine[None, None, None]) -> None:
        task = self._loop.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._reap)

    def _reap(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        error = None if task.cancelled() else task.exception()
        if error is not None and not self.crash.done():
            self.crash.set_exception(error)

    async def close(self) -> None:
        while self._tasks:
            for task in self._tasks:
                task.cancel()
            await asyncio.wait(self._tasks)
        self._journal_thread.shutdown()
