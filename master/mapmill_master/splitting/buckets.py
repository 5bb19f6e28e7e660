"""Partitions of a shuffle: contiguous ranges of buckets."""

from collections.abc import Sequence
from itertools import pairwise

from mapmill_common.limits import FINE_BUCKETS
from mapmill_common.proto.job_pb2 import Stage
from mapmill_common.proto.task_pb2 import Partition, Task
from mapmill_master.splitting.base import Splits, divide_up, fewest_tasks

FEW_PARTITIONS = 8
SMALL_PARTITION_BYTES = 14 << 20
MANY_PARTITIONS = 32
"""Each partition reads from every map task, so past this count partitions grow in size before number."""
PARTITION_BYTES = 28 << 20  # a little less than what a task sorts without spilling


class PartitionSplits(Splits):
    def __init__(
        self, inputs: Partition, ends: Sequence[int], bucket_bytes: Sequence[int], total: bool
    ) -> None:
        # All tasks share one list of the inputs, so memory grows with maps plus reduces.
        self._inputs = inputs
        self._ranges = [(0, 0)] * len(ends) if total else list(pairwise([0, *ends]))
        self.sizes = [sum(bucket_bytes[first:end]) for first, end in self._ranges]
        self.entries_per_task = sum(len(stage.attempts) for stage in (*inputs.inputs, *inputs.right_inputs))

    def describe(self, index: int, task: Task) -> None:
        task.partition.CopyFrom(self._inputs)
        task.partition.first_bucket, task.partition.end_bucket = self._ranges[index]


def partition_count(stage: Stage, size: int, at_most: int) -> int:
    few = fewest_tasks(stage, size, FEW_PARTITIONS)
    small = min(divide_up(size, SMALL_PARTITION_BYTES), MANY_PARTITIONS)
    return max(1, min(max(few, small, divide_up(size, PARTITION_BYTES)), at_most, FINE_BUCKETS))


def group_buckets(stage: Stage, bucket_bytes: Sequence[int]) -> list[int]:
    """The end of each partition's range. Empty buckets are covered too: recomputed input may fill them."""
    filled = [(bucket, size) for bucket, size in enumerate(bucket_bytes) if size]
    left = sum(bucket_bytes)
    groups_left = partition_count(stage, left, len(filled))
    ends: list[int] = []
    group = 0
    for position, (bucket, size) in enumerate(filled):
        is_full = (2 * group + size) * groups_left > 2 * left
        if group and groups_left > 1 and (is_full or len(filled) - position < groups_left):
            ends.append(bucket)
            left, groups_left, group = left - group, groups_left - 1, 0
        group += size
    return [*ends, FINE_BUCKETS]
