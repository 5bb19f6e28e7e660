"""What the scheduler asks of a stage's splits."""

from abc import ABC, abstractmethod

from mapmill_common.limits import MAX_TASKS
from mapmill_common.proto.job_pb2 import Stage
from mapmill_common.proto.task_pb2 import Task
from mapmill_master.graph import calls_function
from mapmill_master.refusals import check_limit

BUILT_IN_TASK_BYTES = 1 << 20
"""With less input than this, a task that calls no function costs more to hand out than to run."""


class Splits(ABC):
    sizes: list[int]  # the input bytes of each task; there is always at least one task
    entries_per_task = 1  # roughly how many files or ranges each task's message names

    @abstractmethod
    def describe(self, index: int, task: Task) -> None:
        """Set the task's split."""

    def cache_names(self, index: int) -> list[str]:
        """The names under which a worker may hold the task's input."""
        return []


def divide_up(amount: int, size: int) -> int:
    return -(-amount // size)


def fewest_tasks(stage: Stage, size: int, wanted: int) -> int:
    return wanted if calls_function(stage) else min(wanted, divide_up(size, BUILT_IN_TASK_BYTES))


def check_task_count(count: int) -> None:
    check_limit(count, MAX_TASKS, "tasks in a job", "use a larger split_size, or fewer splits or partitions")
