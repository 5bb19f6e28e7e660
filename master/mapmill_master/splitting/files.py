"""Splits of users' files: large ones are cut, and small neighbours are packed together."""

from mapmill_common.cache_names import range_name
from mapmill_common.proto.job_pb2 import FileInput
from mapmill_common.proto.task_pb2 import Task
from mapmill_common.splits import can_cut, default_split_size, name_of
from mapmill_master.splitting.base import Splits, check_task_count, divide_up

OPEN_COST_BYTES = 4096  # opening a file counts as reading this much

_Range = tuple[int, int, int]  # file, start, end


class FileSplits(Splits):
    def __init__(self, source: FileInput, split_size: int, pack: bool = True) -> None:
        self._files = source.files
        sizes = [file.size for file in self._files]
        cut_size = split_size or default_split_size(sum(sizes))
        pack_size = split_size or default_split_size(sum(sizes) + OPEN_COST_BYTES * len(sizes))
        self._splits: list[list[_Range]] = []
        room = 0
        for index, size in enumerate(sizes):
            if size > cut_size and can_cut(name_of(self._files[index]), source.format):
                self._cut(index, size, divide_up(size, cut_size))
                room = 0
                continue
            if not pack or size + OPEN_COST_BYTES // 2 > room:
                self._splits.append([])
                room = pack_size
            self._splits[-1].append((index, 0, size))
            room -= size + OPEN_COST_BYTES
        self._splits = self._splits or [[]]
        self.sizes = [sum(end - start for _, start, end in split) for split in self._splits]
        self.entries_per_task = divide_up(len(sizes) + 1, len(self._splits))

    def _cut(self, file: int, size: int, pieces: int) -> None:
        check_task_count(len(self._splits) + pieces)
        self._splits += ([(file, size * n // pieces, size * (n + 1) // pieces)] for n in range(pieces))

    def describe(self, index: int, task: Task) -> None:
        task.files.SetInParent()
        add = task.files.ranges.add
        for file, start, end in self._splits[index]:
            add(start=start, end=end).file.CopyFrom(self._files[file])

    def cache_names(self, index: int) -> list[str]:
        names = []
        for number, start, end in self._splits[index]:
            file, at = self._files[number], self._files[number].offset
            names.append(range_name(file.location, file.version, at + file.size, at + start, at + end))
        return names
