"""Send tasks to the workers that have cached their input, without ever waiting long for those workers."""

from collections import deque

from mapmill_master.scheduler.state.cache_index import CacheIndex
from mapmill_master.scheduler.state.stage import LocalityQueues, StageRun

WAIT_SECONDS = 1.0
"""For how long, once in each stage, a free slot passes over tasks whose input another worker has cached."""


def queue_by_locality(stage: StageRun, cache_index: CacheIndex) -> LocalityQueues:
    assert stage.splits is not None
    queues = LocalityQueues()
    for task in range(stage.count):
        holders = cache_index.best_holders(stage.splits.cache_names(task))
        for worker_id in holders:
            queues.by_worker.setdefault(worker_id, deque()).append(task)
        if not holders:
            queues.anywhere.append(task)
    return queues


def next_local_task(stage: StageRun, queues: LocalityQueues, worker_id: str, now: float) -> int | None:
    for queue in (queues.by_worker.get(worker_id), queues.anywhere):
        while queue:
            if stage.is_fresh(queue[0]):
                return queue[0]
            queue.popleft()
    task = stage.next_task()
    if task is not None and queues.waits_until is None:
        queues.waits_until = now + WAIT_SECONDS
    return task if queues.waits_until is not None and now >= queues.waits_until else None
