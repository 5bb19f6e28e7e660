"""The workers that are alive, and how far each is trusted."""

from collections import Counter, deque
from dataclasses import dataclass, field
from typing import NamedTuple

from mapmill_common.proto.master_pb2 import WorkerInfo, WorkerLoad, WorkerStatus
from mapmill_master.scheduler.clock import Clock
from mapmill_master.scheduler.state.cache_index import CacheIndex

SILENCE_SECONDS = 6.0
STRIKES_TO_REST = 3
REST_SECONDS = 60.0
LOST_WORKERS_KEPT = 100


@dataclass(slots=True, eq=False)
class Worker:
    id: str
    info: WorkerInfo
    heard_at: float
    load: WorkerLoad = field(default_factory=WorkerLoad)
    attempts: dict[int, None] = field(default_factory=dict)  # their numbers, oldest first
    busy_slots: int = 0
    tasks_done: int = 0
    tasks_failed: int = 0
    strikes: int = 0  # tasks that failed here and then succeeded elsewhere, less later successes here
    races_lost: int = 0  # tasks that a backup on another worker finished first
    rests_until: float = 0.0
    is_leaving: bool = False

    def runs(self, python_version: str) -> bool:
        return python_version in ("", self.info.python_version)


class LostWorker(NamedTuple):
    info: WorkerInfo
    lost_at: float
    attempts: int  # how many the worker was running


class WorkerRegistry:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self.alive: dict[str, Worker] = {}
        self.lost: deque[LostWorker] = deque(maxlen=LOST_WORKERS_KEPT)
        self.lost_count = 0
        self.slots = 0
        self.versions: Counter[str] = Counter()
        self.cache_index = CacheIndex()

    def join(self, info: WorkerInfo) -> Worker:
        own_info = WorkerInfo()
        own_info.CopyFrom(info)  # a reference would keep the whole first heartbeat in memory
        worker = self.alive[info.id] = Worker(info.id, own_info, self._clock.awake)
        self.slots += info.slots
        self.versions[info.python_version] += 1
        return worker

    def remove(self, worker: Worker) -> None:
        del self.alive[worker.id]
        self.slots -= worker.info.slots
        self.versions -= Counter([worker.info.python_version])
        self.cache_index.forget(worker.id)
        if not worker.is_leaving:
            self.lost.append(LostWorker(worker.info, self._clock.now, len(worker.attempts)))
            self.lost_count += 1

    def silent(self) -> list[Worker]:
        deadline = self._clock.awake - SILENCE_SECONDS
        return [worker for worker in self.alive.values() if worker.heard_at < deadline]

    def strike(self, worker_id: str) -> None:
        if worker := self.alive.get(worker_id):
            worker.strikes += 1
            if worker.strikes >= STRIKES_TO_REST:
                worker.strikes, worker.rests_until = 0, self._clock.awake + REST_SECONDS

    def is_resting(self, worker: Worker) -> bool:
        return worker.rests_until > self._clock.awake

    def has_other(self, python_version: str, than: set[str]) -> bool:
        """Whether a worker whose id is not in `than` could take a job's tasks."""
        return any(
            worker.id not in than and worker.runs(python_version) and not self.is_resting(worker)
            for worker in self.alive.values()
        )

    def may_serve(self, worker: Worker, python_version: str) -> bool:
        """Whether the worker may take a job's tasks. A resting worker may, if no other worker can."""
        is_excused = self.is_resting(worker) and self.has_other(python_version, {worker.id})
        return worker.runs(python_version) and not is_excused

    def version_problem(self, python_version: str) -> str | None:
        if not python_version or not self.alive or python_version in self.versions:
            return None
        theirs = " and ".join(sorted(self.versions))
        return (
            f"the job was made by Python {python_version}, but the workers run Python {theirs}, and "
            f"functions do not travel between versions. Run the script with Python {theirs}, or start the "
            f"workers with Python {python_version}; for Compose: "
            f"PYTHON_VERSION={python_version} docker compose up --build"
        )

    def statuses(self) -> list[WorkerStatus]:
        return [
            WorkerStatus(
                info=worker.info,
                load=worker.load,
                busy_slots=min(worker.busy_slots, worker.info.slots),
                heartbeat_age_seconds=self._clock.awake - worker.heard_at,
                tasks_done=worker.tasks_done,
                tasks_failed=worker.tasks_failed,
                resting=self.is_resting(worker),
            )
            for worker in self.alive.values()
        ]
