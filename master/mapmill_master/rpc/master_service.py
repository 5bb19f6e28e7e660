"""The scheduler over gRPC; see master.proto. An answer waits until the state behind it is journalled."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from functools import wraps
from typing import Any, TypeVar

import grpc

from mapmill_common import VERSION
from mapmill_common.proto import master_pb2 as pb
from mapmill_common.proto.job_pb2 import Job
from mapmill_common.proto.task_pb2 import Assignment, LogChunk
from mapmill_common.rpc.channels import CLUSTER_ID_KEY, STALLED
from mapmill_common.store.locations import Stores
from mapmill_master.admission import pinning
from mapmill_master.admission.validation import validate
from mapmill_master.driver import Driver, HeartbeatQueue
from mapmill_master.monitor.view import MasterView
from mapmill_master.refusals import PastLimit, Refusal, Stalled, Unknown
from mapmill_master.rpc.job_logs import Logs
from mapmill_master.scheduler.status import shorten

Request = TypeVar("Request")
Response = TypeVar("Response")
Context = grpc.aio.ServicerContext[Any, Any]
Heartbeats = AsyncIterator[pb.HeartbeatRequest]
RpcHandler = Callable[["MasterService", Request, Context], Awaitable[Response]]

UPDATE_SECONDS = 0.2
_TINY_JOB_SECONDS = 0.05
_EARLY_RESULT_SECONDS = 0.05
STALL_SECONDS = 3.0
_LOG_CHECK_SECONDS = 10.0
_REFUSAL_CHARACTERS = 600  # a refusal travels percent-encoded in metadata, which may hold 8 KB
_CODES = {
    PastLimit: grpc.StatusCode.RESOURCE_EXHAUSTED,
    Unknown: grpc.StatusCode.NOT_FOUND,
    Stalled: grpc.StatusCode.UNAVAILABLE,
}


def _rpc(handler: RpcHandler[Request, Response]) -> RpcHandler[Request, Response]:
    """Check the caller's cluster id, and turn refusals into status codes."""

    @wraps(handler)
    async def checked(self: "MasterService", request: Request, context: Context) -> Response:
        for key, value in context.invocation_metadata() or ():
            if key == CLUSTER_ID_KEY and value and value != self.cluster_id:
                await context.abort(
                    grpc.StatusCode.FAILED_PRECONDITION,
                    "the master has lost its state, or is another cluster's: its cluster id has changed",
                )
        try:
            return await handler(self, request, context)
        except Refusal as refusal:
            text = shorten(str(refusal), _REFUSAL_CHARACTERS).encode(errors="backslashreplace").decode()
            await context.abort(_CODES.get(type(refusal), grpc.StatusCode.INVALID_ARGUMENT), text)

    return checked


class MasterService:
    def __init__(self, driver: Driver, stores: Stores, embedded: bool) -> None:
        self._driver = driver
        self._scheduler = driver.scheduler
        self._stores = stores
        self._embedded = embedded
        self._view = MasterView(driver.scheduler)
        self._logs = Logs(driver.scheduler.start_count)
        self.cluster_id = driver.scheduler.cluster_id

    @_rpc
    async def Describe(self, request: pb.DescribeRequest, context: Context) -> pb.ClusterInfo:
        return pb.ClusterInfo(cluster_id=self.cluster_id, version=VERSION)

    @_rpc
    async def SubmitJob(self, job: Job, context: Context) -> pb.JobStatus:
        if not self._scheduler.knows(job.id):
            validate(job, self._embedded)
            try:
                if pinning.needs_stores(job):
                    await asyncio.to_thread(pinning.pin, job, self._stores)
            except Refusal:
                if not self._scheduler.knows(job.id):  # else a retried call was admitted, and took the folder
                    raise
            with self._driver as scheduler:
                scheduler.submit(job)
        if job.awaited and job.id in self._scheduler.jobs:
            with self._watching(job.id) as ended:
                await _wait_at_most(ended, _TINY_JOB_SECONDS)
        status = await self._status(job.id)
        has_ended = status.state >= pb.JobStatus.SUCCEEDED
        status.complete = job.awaited and has_ended and not self._logs.end(job.id)
        return status

    @_rpc
    async def GetJob(self, request: pb.JobRef, context: Context) -> pb.JobStatus:
        return await self._status(request.job_id)

    @_rpc
    async def CancelJob(self, request: pb.JobRef, context: Context) -> pb.JobStatus:
        with self._driver as scheduler:
            scheduler.cancel(request.job_id)
        return await self._status(request.job_id)

    async def _status(self, job_id: str) -> pb.JobStatus:
        return await self._answer(self._scheduler.status(job_id))

    async def _answer(self, answer: Response) -> Response:
        """Give `answer` once it is durable, or raise Stalled so that the client learns why it waits."""
        durable = self._driver.once_durable(answer)
        while not durable.done():
            await asyncio.wait([durable], timeout=STALL_SECONDS)
            if not durable.done() and self._driver.journal_problem:
                raise Stalled(f"{STALLED} {self._driver.journal_problem}")
        return durable.result()

    @_rpc
    async def WatchJob(self, request: pb.WatchJobRequest, context: Context) -> None:
        job_id, position, sent, passed = request.job_id, request.log_position, None, 0
        with self._watching(job_id) as ended:
            while True:
                status, log_end = await self._status(job_id), self._logs.end(job_id)
                logs, position = self._logs.read(job_id, position)
                while position < log_end:
                    update = pb.JobUpdate(status=_as_running(status), logs=logs, log_position=position)
                    await context.write(update)
                    logs, position = self._logs.read(job_id, position)
                job = self._scheduler.jobs.get(job_id) if request.early_results else None
                early, passed = job.early_results(passed) if job else ([], passed)
                if logs or early or status != sent:
                    update = pb.JobUpdate(status=status, logs=logs, log_position=position)
                    update.early_results.extend(early)
                    await context.write(update)
                    sent = status
                if request.once or status.state >= pb.JobStatus.SUCCEEDED:
                    return
                in_last_stage = job and any(stage.running for stage in job.results)
                await _wait_at_most(ended, _EARLY_RESULT_SECONDS if in_last_stage else UPDATE_SECONDS)

    @contextmanager
    def _watching(self, job_id: str) -> Iterator[asyncio.Event]:
        """The event is set when the job ends."""
        ended = asyncio.Event()
        watchers = self._driver.watchers.setdefault(job_id, set())
        watchers.add(ended)
        try:
            yield ended
        finally:
            watchers.discard(ended)
            if not watchers:
                del self._driver.watchers[job_id]

    @_rpc
    async def ListJobs(self, request: pb.ListJobsRequest, context: Context) -> pb.JobList:
        return await self._answer(pb.JobList(jobs=self._view.jobs()))

    @_rpc
    async def KeepJobs(self, request: pb.KeepJobsRequest, context: Context) -> pb.KeepJobsResponse:
        with self._driver as scheduler:
            scheduler.keep(request)
        return await self._driver.once_durable(pb.KeepJobsResponse())

    @_rpc
    async def ListWorkers(self, request: pb.ListWorkersRequest, context: Context) -> pb.WorkerList:
        return pb.WorkerList(workers=self._view.workers())

    @_rpc
    async def Heartbeat(self, beats: Heartbeats, context: Context) -> None:
        beats = aiter(beats)
        first = await anext(beats, None)
        if first is None or not first.info.id:
            raise Refusal("a worker's first heartbeat must give its id")
        worker_id, streams = first.info.id, self._driver.streams
        if worker_id in streams:  # the worker noticed its old stream break before the master did
            streams[worker_id].put_nowait(None)
        responses = streams[worker_id] = HeartbeatQueue()
        responses.put_nowait(pb.HeartbeatResponse())
        listener = asyncio.create_task(self._listen(worker_id, beats, responses))
        try:
            with self._driver as scheduler:
                scheduler.heartbeat(worker_id, first, is_first=True)
            while (response := await responses.get()) is not None:
                await context.write(response)
        finally:
            listener.cancel()
            self._hang_up(worker_id, responses)

    async def _listen(self, worker_id: str, beats: Heartbeats, responses: HeartbeatQueue) -> None:
        try:
            async for beat in beats:
                with self._driver as scheduler:
                    scheduler.heartbeat(worker_id, beat, is_first=False)
        finally:
            # Ending the stream cleanly makes the worker drop its attempts, which should survive a restart.
            if not self._driver.is_closing:
                responses.put_nowait(None)

    def _hang_up(self, worker_id: str, responses: HeartbeatQueue) -> None:
        if self._driver.streams.get(worker_id) is responses and not self._driver.is_closing:
            del self._driver.streams[worker_id]
            with self._driver as scheduler:
                scheduler.worker_lost(worker_id)

    @_rpc
    async def PullTask(self, request: pb.PullTaskRequest, context: Context) -> Assignment:
        caller: asyncio.Future[Assignment] = asyncio.Future()
        with self._driver as scheduler:
            scheduler.pull(caller, request.worker_id)
        try:
            return await caller
        finally:
            scheduler.pull_abandoned(caller)

    @_rpc
    async def ReportTask(self, request: pb.ReportTaskRequest, context: Context) -> Assignment:
        for chunk in request.logs:
            if self._scheduler.knows(chunk.job_id):
                self._logs.add(chunk)
        caller: asyncio.Future[Assignment] = asyncio.Future()
        with self._driver as scheduler:
            scheduler.report(caller, request)
        return await caller

    def add_notice(self, job_id: str, text: str) -> None:
        line = f"mapmill: {text}\n".encode(errors="backslashreplace")
        self._logs.add(LogChunk(job_id=job_id, stderr=True, text=line))

    async def drop_old_logs(self) -> None:
        while True:
            await asyncio.sleep(_LOG_CHECK_SECONDS)
            self._logs.keep_only(self._scheduler.knows)


async def _wait_at_most(event: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()


def _as_running(status: pb.JobStatus) -> pb.JobStatus:
    """Hide a final state while printed text is still to be sent, because a watcher stops at that state."""
    if status.state < pb.JobStatus.SUCCEEDED:
        return status
    running = pb.JobStatus(id=status.id, name=status.name, stages=status.stages)
    running.state, running.submitted_at = pb.JobStatus.RUNNING, status.submitted_at
    return running
