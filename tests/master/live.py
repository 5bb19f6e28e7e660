"""A real master on a socket, and workers that do only what a test tells them."""

import asyncio
import queue
import threading
from concurrent.futures import Future

from mapmill_common.layout import output_path
from mapmill_common.proto import master_pb2 as pb
from mapmill_common.proto.master_pb2_grpc import MasterStub
from mapmill_common.rpc.channels import open_channel
from mapmill_master.server import MasterSettings, serve
from tests.master.jobs import done

SECRET = "a secret that is long enough for a network"
PATIENCE = 30


class LiveMaster:
    def __init__(self, folder, embedded=False):
        self.shared = folder / "shared"
        self.shared.mkdir(exist_ok=True)
        self.state = folder / "state"
        state = None if embedded else str(self.state)
        self.settings = MasterSettings("127.0.0.1:0", SECRET, state, str(self.shared), embedded=embedded)
        self.start()

    def start(self):
        ready = Future()

        async def run():
            self._loop, self._stop = asyncio.get_running_loop(), asyncio.Event()
            try:
                await serve(self.settings, ready.set_result, self._stop)
            except Exception as error:
                ready.set_exception(error)

        self._thread = threading.Thread(target=asyncio.run, args=[run()])
        self._thread.start()
        self.address = ready.result(PATIENCE)
        self.channel = open_channel(self.address, SECRET)
        self.stub = MasterStub(self.channel)

    def stop(self):
        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(self._stop.set)
            self._thread.join()
        self.channel.close()

    def restart(self):
        self.stop()
        self.start()

    def status(self, job_id="job"):
        return self.stub.GetJob(pb.JobRef(job_id=job_id), timeout=PATIENCE)

    def watch(self, job_id="job", **fields):
        return self.stub.WatchJob(pb.WatchJobRequest(job_id=job_id, **fields), timeout=PATIENCE)

    def wait(self, job_id="job"):
        return list(self.watch(job_id))[-1].status

    def files(self):
        return sorted(path for path in self.shared.glob(".mapmill/*/*/**/*") if path.is_file())


class ScriptedWorker:
    def __init__(self, master, id="worker", attempts=(), python_version="3.11"):
        self.master, self.id = master, id
        self.info = pb.WorkerInfo(id=id, name=id, slots=1, python_version=python_version)
        self._folders = {}
        self.beats = queue.Queue()
        self.beat(attempts)
        self.orders = master.stub.Heartbeat(iter(self.beats.get, None), timeout=PATIENCE)
        self.orders.add_done_callback(lambda _: self.beats.put(None))
        next(self.orders)

    def beat(self, attempts=()):
        self.beats.put(pb.HeartbeatRequest(info=self.info, attempts=attempts))

    def pull(self):
        assignment = self.master.stub.PullTask(pb.PullTaskRequest(worker_id=self.id), timeout=PATIENCE)
        self._folders[assignment.plan.job_id] = assignment.plan.folder
        (task,) = assignment.tasks
        return task

    def report(self, *reports, **fields):
        request = pb.ReportTaskRequest(worker_id=self.id, reports=reports, **fields)
        return self.master.stub.ReportTask(request, timeout=PATIENCE)

    def write(self, task, data):
        name = task.attempt
        path = self.master.shared / output_path(
            self._folders[name.job_id], name.stage, name.task, name.number
        )
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        return path

    def finish(self, task, data=b"data", **fields):
        path = self.write(task, data)
        self.report(done(task, bytes=len(data)), **fields)
        return path
