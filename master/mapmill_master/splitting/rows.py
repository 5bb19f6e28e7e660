"""Splits of stored pairs: ranges of rows, which may span files."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from mapmill_common.cache_names import rows_name
from mapmill_common.proto.job_pb2 import Blob, Stage, StoredInput
from mapmill_common.proto.task_pb2 import Task
from mapmill_common.splits import MANY_TASKS, MIN_TASKS, task_bytes
from mapmill_master.splitting.base import Splits, check_task_count, divide_up, fewest_tasks


class RowFile(NamedTuple):
    blob: Blob | str  # a string is a path in the store
    rows: int
    size: int


class RowSplits(Splits):
    def __init__(self, stage: Stage, files: Sequence[RowFile], split_size: int) -> None:
        self._files = [file for file in files if file.rows]
        self._starts = [0, *accumulate(file.rows for file in self._files)]
        rows, stored = self._starts[-1], stage.stored
        if stored.layout == StoredInput.AS_WRITTEN and files:
            self._bounds = [0, *accumulate(file.rows for file in files)]
        elif stored.layout != StoredInput.BALANCED:
            self._bounds = [0, rows]
        elif stored.splits:
            self._bounds = [divide_up(rows * n, stored.splits) for n in range(stored.splits + 1)]
        else:
            self._bounds = self._even_by_size(self._task_count(stage, split_size))
        self.sizes = [
            sum(file.size * (end - start) // file.rows for file, start, end in self._ranges(index))
            for index in range(len(self._bounds) - 1)
        ]
        self.entries_per_task = divide_up(len(self._files) + 1, len(self.sizes))

    def _task_count(self, stage: Stage, split_size: int) -> int:
        size = sum(file.size for file in self._files)
        if split_size:
            count = divide_up(size, split_size)
        else:
            few = fewest_tasks(stage, size, MIN_TASKS)
            count = max(few, min(divide_up(size, task_bytes(size)), MANY_TASKS))
        count = max(1, min(count, self._starts[-1]))
        check_task_count(count)
        return count

    def _even_by_size(self, count: int) -> list[int]:
        """Row bounds for equal bytes, assuming that one file's rows are equal in size. No task is empty."""
        offsets = [0, *accumulate(max(file.size, 1) for file in self._files)]
        rows = self._starts[-1]
        bounds = [0]
        for n in range(1, count):
            offset = offsets[-1] * n // count
            at = bisect_right(offsets, offset) - 1
            within = self._files[at].rows * (offset - offsets[at]) // (offsets[at + 1] - offsets[at])
            bounds.append(min(max(self._starts[at] + within, bounds[-1] + 1), rows - (count - n)))
        return [*bounds, rows]

    def _ranges(self, index: int) -> Iterator[tuple[RowFile, int, int]]:
        row, end = self._bounds[index : index + 2]
        at = bisect_right(self._starts, row) - 1
        while row < end:
            first, stop = self._starts[at], min(end, self._starts[at + 1])
            yield self._files[at], row - first, stop - first
            row, at = stop, at + 1

    def describe(self, index: int, task: Task) -> None:
        task.rows.SetInParent()
        task.rows.first_position = self._bounds[index]
        for file, start, end in self._ranges(index):
            blob = Blob(path=file.blob) if isinstance(file.blob, str) else file.blob
            task.rows.ranges.add(blob=blob, start=start, end=end)

    def cache_names(self, index: int) -> list[str]:
        starts = ((file.blob, start) for file, start, _ in self._ranges(index))
        return [rows_name(blob if isinstance(blob, str) else blob.path, start) for blob, start in starts]
