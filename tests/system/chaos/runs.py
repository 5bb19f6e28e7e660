"""One run of the job, with the faults that its seed picks."""

import random
import threading
import time
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field

import grpc

import mapmill as mm
from mapmill_common.proto.master_pb2 import ListJobsRequest, ListWorkersRequest
from tests.support.harness import PATIENCE_SECONDS, read_folder, wait_until
from tests.system.chaos import job
from tests.system.chaos.clusters import WORKERS

FAULTS_PER_RUN = 3
# A run that takes longer than this hangs.
_RUN_SECONDS = 2 * PATIENCE_SECONDS
_PAUSE_SECONDS = 0.012
# Long enough for the master to give up a silent worker.
_LONG_SECONDS = 10


@dataclass
class Fault:
    kind: str
    node: str
    progress: float
    """The share of the job's tasks that is done when it strikes."""
    seconds: float
    """How long it lasts, unless the job ends first."""
    struck_at: float | None = None


@dataclass
class Plan:
    faults: list[Fault] = field(default_factory=list)
    backups: bool = True
    to_shared: bool = True
    """The master publishes the output in the store. Otherwise the client downloads it."""

    @classmethod
    def from_seed(cls, seed, kinds):
        dice = random.Random(seed)
        faults = []
        # Nodes differ, so that faults can overlap without one undoing another.
        for node in dice.sample(["master", *WORKERS], FAULTS_PER_RUN):
            kind = dice.choice(kinds)
            long = kind in ("pause", "disconnect") and dice.random() < 0.15
            seconds = _LONG_SECONDS if long else dice.uniform(0, 0.6)
            # One comes early enough to hit the job for certain. The others may hit its very end.
            faults.append(Fault(kind, node, dice.uniform(0, 1 if faults else 0.5), seconds))
        return cls(sorted(faults, key=lambda fault: fault.progress), dice.random() < 0.5, dice.random() < 0.5)


class Runner:
    def __init__(self, cluster, folder, stack: ExitStack):
        self._cluster, self._folder = cluster, folder
        self.input = folder / "input"
        job.write_input(self.input)
        self._client = mm.connect(cluster.client_address, cluster.secret)
        stack.callback(self._client.close)
        self._watcher = stack.enter_context(mm.connect(cluster.address, cluster.secret))
        self._tasks = 0
        self._await_workers()

    def run(self, name, plan):
        """The job's final status, and its files as they are once every node is back."""
        destination = f"shared://{name}" if plan.to_shared else self._folder / name
        work = _in_background(self._write, name, destination, plan.backups)
        ended, strikes, waiting = threading.Event(), [], list(plan.faults)

        def strike_until_done():
            done = self._tasks_done(name) if waiting else None
            while waiting and done is not None and done >= waiting[0].progress * self._tasks:
                strikes.append(_in_background(self._strike, waiting.pop(0), ended))
            return work.done()

        try:
            wait_until(strike_until_done, "the job to end", _RUN_SECONDS)
        finally:
            ended.set()
            for strike in strikes:
                strike.result()
        self._await_workers()
        status = work.result()
        self._tasks = self._tasks or sum(stage.tasks for stage in status.stages)
        return status, self._read_shared(name) if plan.to_shared else read_folder(destination)

    def _write(self, name, destination, backups):
        with self._client.as_current(), mm.options(name=name, split_size=job.SPLIT_SIZE, backups=backups):
            report = job.report(self.input, _PAUSE_SECONDS * self._cluster.PACE)
            return report.write_text(destination).status()

    def _strike(self, fault, ended):
        with getattr(self._cluster, fault.kind)(fault.node):
            fault.struck_at = time.time()
            ended.wait(fault.seconds)

    def _tasks_done(self, name):
        """None until the job exists, and while the master is away."""
        with suppress(grpc.RpcError):
            for status in self._watcher.link.master.ListJobs(ListJobsRequest(), timeout=0.5).jobs:
                if status.name == name:
                    return sum(stage.done for stage in status.stages)
        return None

    def _await_workers(self):
        def all_back():
            with suppress(grpc.RpcError):
                workers = self._watcher.link.master.ListWorkers(ListWorkersRequest(), timeout=1).workers
                idle = [each for each in workers if each.heartbeat_age_seconds < 1.5 and not each.busy_slots]
                return len(idle) == len(workers) == len(WORKERS)
            return False

        wait_until(all_back, "every worker to be back and idle")

    def _read_shared(self, folder):
        store = self._client.stores.shared
        files = sorted(store.list(folder))
        return {file.path.rpartition("/")[2]: store.read(file.path, 0, file.size) for file in files}


def _in_background(function, *arguments):
    """Unlike a pool's threads, this one cannot keep the program alive when the job hangs."""
    future = Future()

    def run():
        try:
            future.set_result(function(*arguments))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future
