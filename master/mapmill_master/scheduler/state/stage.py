"""One stage of an unfinished job: which tasks have won, which run, and which wait."""

import heapq
from collections import deque
from dataclasses import dataclass, field
from operator import add

from mapmill_common.layout import output_path
from mapmill_common.limits import FINE_BUCKETS
from mapmill_common.proto.job_pb2 import Stage
from mapmill_common.proto.journal_pb2 import StageEntry, WinEntry
from mapmill_common.proto.task_pb2 import Output, StagePlan
from mapmill_master.scheduler.outbox import Key, Outbox
from mapmill_master.scheduler.state.wins import StageTotals, Win
from mapmill_master.splitting.base import Splits

_RECENT_TASKS = 15


@dataclass(slots=True)
class RetryState:
    """What has gone wrong for one task since the master started."""

    failures: int = 0
    lost_workers: int = 0
    backups: int = 0
    failed_on: set[str] = field(default_factory=set)


@dataclass(slots=True)
class LocalityQueues:
    """A stage's tasks, by the workers that had cached their input when the stage began."""

    by_worker: dict[str, deque[int]] = field(default_factory=dict)
    anywhere: deque[int] = field(default_factory=deque)
    waits_until: float | None = None


class StageRun:
    def __init__(self, job_id: str, folder: str, index: int, spec: Stage, outbox: Outbox) -> None:
        self._job_id = job_id
        self._folder = folder
        self.index = index
        self.spec = spec
        self._outbox = outbox
        self.inputs: list[StageRun] = []
        self.readers: list[StageRun] = []
        self.unfinished_inputs: set[int] = set()
        self.wanted = False
        self.task_cap: int | None = None  # if set, only tasks with lower numbers may start
        self.entry = StageEntry()
        self.running: dict[int, list[int]] = {}  # the numbers of each task's attempts
        self.recent: deque[tuple[float, int]] = deque(maxlen=_RECENT_TASKS)  # latest wins' seconds and bytes
        self._clear()

    def _clear(self) -> None:
        self.splits: Splits | None = None
        self.count = 0
        self.plan: StagePlan | None = None
        self.wins: dict[int, Win] = {}
        self.totals = StageTotals()
        self.bucket_bytes: list[int] = []
        self.retry_states: dict[int, RetryState] = {}
        self.retries: dict[int, float] = {}  # tasks that wait for another try, and since when
        self.failed_for_good: dict[int, str] = {}  # errors of tasks that the result may not need
        self.locality: LocalityQueues | None = None
        self._queue: list[int] = []

    @property
    def is_finished(self) -> bool:
        return self.splits is not None and len(self.wins) == self.count

    @property
    def queued(self) -> int:
        return self.count and self.count - len(self.wins) - len(self.running) - len(self.failed_for_good)

    @property
    def has_work(self) -> bool:
        return bool(self.retries) or self.next_task() is not None

    def begin(self, splits: Splits) -> None:
        self.splits = splits
        self.count = len(splits.sizes)
        self._queue = [task for task in range(self.count) if task not in self.wins]

    def is_fresh(self, task: int) -> bool:
        if task in self.wins or task in self.running:
            return False
        return task not in self.retries and task not in self.failed_for_good

    def next_task(self) -> int | None:
        """The lowest task that may start. Tasks that have started leave the heap when they reach its top."""
        queue = self._queue
        while queue and not self.is_fresh(queue[0]):
            heapq.heappop(queue)
        return queue[0] if queue and (self.task_cap is None or queue[0] < self.task_cap) else None

    def requeue(self, task: int, now: float) -> None:
        if task in self.retry_states:
            self.retries[task] = now
        else:
            heapq.heappush(self._queue, task)
            if self.locality is not None:
                self.locality.anywhere.appendleft(task)

    def retry_state(self, task: int) -> RetryState:
        return self.retry_states.setdefault(task, RetryState())

    def win(self, task: int, number: int, seconds: float, output: Output) -> None:
        assert self.splits is not None
        # Only a task's first win adds to the bucket sizes, so that a lost file changes no partitions.
        if output.buckets and not self.spec.to_shuffle.partitions and task not in self.entry.lost_outputs:
            self._add_bucket_sizes(output)
        path = output_path(self._folder, self.index, task, number)
        entry = WinEntry(number=number, path=path, seconds=seconds, output=output)
        entry.output.ClearField("buckets")
        entry.output.ClearField("bucket_bytes")
        self.wins[task] = win = Win.of(entry)
        self.totals.add(entry)
        self.recent.append((seconds, self.splits.sizes[task]))
        self.retries.pop(task, None)
        self.failed_for_good.pop(task, None)
        self._outbox.write(Key(self._job_id, self.index, task), win.data)
        self.save()

    def _add_bucket_sizes(self, output: Output) -> None:
        totals, sizes = self.bucket_bytes or [0] * FINE_BUCKETS, output.bucket_bytes[:]
        if len(sizes) == FINE_BUCKETS:
            totals = list(map(add, totals, sizes))
        else:
            for bucket, size in zip(output.buckets[:], sizes, strict=True):
                totals[bucket] += size
        self.bucket_bytes = totals

    def lose(self, tasks: list[int]) -> None:
        """Forget the wins of tasks whose files are gone, and queue those tasks again."""
        for task in tasks:
            self.entry.lost_outputs[task] = self.wins.pop(task).number
            self.entry.losses[task] += 1
            self.retry_states.pop(task, None)
            self.requeue(task, 0.0)
            self._outbox.write(Key(self._job_id, self.index, task), None)
        self.keep_only(self.wins)
        self.save()

    def keep_only(self, wins: dict[int, Win]) -> None:
        self.wins, self.totals = wins, StageTotals()
        for win in wins.values():
            self.totals.add(win.entry())

    def reset(self) -> None:
        """Forget all wins, since the stage's recomputed input may differ. The grouping of buckets stays."""
        self._clear()
        self.entry.generation += 1
        self.entry.ClearField("lost_outputs")
        self._outbox.write(Key(self._job_id, self.index), None)
        self.save()

    def save(self) -> None:
        self._outbox.write_latest(Key(self._job_id, self.index), self._snapshot)

    def _snapshot(self) -> bytes:
        # Concatenated protobuf messages parse as one merged message.
        return self.entry.SerializeToString() + StageEntry(bucket_bytes=self.bucket_bytes).SerializeToString()

    def restore(self, entry: StageEntry, wins: dict[int, Win]) -> None:
        self.bucket_bytes = entry.bucket_bytes[:]
        entry.ClearField("bucket_bytes")
        self.entry = entry
        self.keep_only(wins)
