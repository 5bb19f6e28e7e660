"""Send tasks to the workers that hold their input, without ever waiting long for them."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mapmill_master.scheduler.state.stage import StageRun

WAIT_SECONDS = 1.0
"""For how long, once in each stage, free slots leave other workers' tasks alone."""


class Holdings:
    """Which workers hold what."""

    def __init__(self) -> None:
        self._names: dict[str, set[str]] = {}
        self._holders: dict[str, set[str]] = {}

    def __bool__(self) -> bool:
        return bool(self._holders)

    def add(self, worker_id: str, names: Iterable[str]) -> None:
        for name in names:
            self._names.setdefault(worker_id, set()).add(name)
            self._holders.setdefault(name, set()).add(worker_id)

    def remove(self, worker_id: str, names: Iterable[str]) -> None:
        for name in names:
            if name in self._names.get(worker_id, ()):
                self._names[worker_id].remove(name)
                self._holders[name].remove(worker_id)
                if not self._holders[name]:
                    del self._holders[name]

    def forget(self, worker_id: str) -> None:
        self.remove(worker_id, list(self._names.get(worker_id, ())))
        self._names.pop(worker_id, None)

    def best_holders(self, names: list[str]) -> list[str]:
        held = Counter(worker_id for name in names for worker_id in self._holders.get(name, ()))
        most = max(held.values(), default=0)
        return [worker_id for worker_id, count in held.items() if count == most]


class Homes:
    """A stage's tasks by the workers that held their input when the stage began."""

    def __init__(self, stage: StageRun, holdings: Holdings) -> None:
        assert stage.splits is not None
        self._stage = stage
        self._local: dict[str, deque[int]] = {}
        self.anywhere: deque[int] = deque()
        self._waits_until: float | None = None
        for task in range(stage.count):
            holders = holdings.best_holders(stage.splits.cache_names(task))
            for worker_id in holders:
                self._local.setdefault(worker_id, deque()).append(task)
            if not holders:
                self.anywhere.append(task)

    def next_task(self, worker_id: str, now: float) -> int | None:
        for queue in (self._local.get(worker_id), self.anywhere):
            while queue:
                if self._stage.is_fresh(queue[0]):
                    return queue[0]
                queue.popleft()
        task = self._stage.next_task()
        if task is not None and self._waits_until is None:
            self._waits_until = now + WAIT_SECONDS
        return task if self._waits_until is not None and now >= self._waits_until else None
