"""Winning attempts, and a stage's totals over them."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from mapmill_common.proto.journal_pb2 import WinEntry
from mapmill_common.proto.task_pb2 import TaskStats


class Win(NamedTuple):
    number: int
    path: str  # of its output, in the store
    rows: int
    size: int
    skipped: int
    data: bytes  # the serialized WinEntry, which takes a tenth of the memory of a parsed one

    @classmethod
    def of(cls, entry: WinEntry) -> "Win":
        output, data = entry.output, entry.SerializeToString()
        return cls(entry.number, entry.path, output.rows, output.bytes, len(output.skipped), data)

    def entry(self) -> WinEntry:
        return WinEntry.FromString(self.data)


@dataclass(slots=True)
class StageTotals:
    rows: int = 0
    pairs: int = 0
    size: int = 0
    skipped: int = 0
    seconds: float = 0.0
    slowest_seconds: float = 0.0
    stats: TaskStats = field(default_factory=TaskStats)
    counters: Counter[str] = field(default_factory=Counter)
    warnings: Counter[str] = field(default_factory=Counter)

    def add(self, entry: WinEntry) -> None:
        output = entry.output
        self.rows += output.rows
        self.pairs += output.pairs or output.rows
        self.size += output.bytes
        self.skipped += len(output.skipped)
        self.seconds += entry.seconds
        self.slowest_seconds = max(self.slowest_seconds, entry.seconds)
        if output.counters:
            self.counters.update(dict(output.counters))
        if output.warnings:
            self.warnings.update(dict(output.warnings))
        total, stats = self.stats, output.stats
        total.records_read += stats.records_read
        total.bytes_read += stats.bytes_read
        total.bytes_spilled += stats.bytes_spilled
        total.function_seconds += stats.function_seconds
        if (stats.heaviest_key_rows, stats.heaviest_key) > (total.heaviest_key_rows, total.heaviest_key):
            total.heaviest_key_rows, total.heaviest_key = stats.heaviest_key_rows, stats.heaviest_key
        for run, reach in enumerate(stats.reaches):
            most = total.reaches[run] if run < len(total.reaches) else total.reaches.add()
            most.kept, most.skipped = max(most.kept, reach.kept), max(most.skipped, reach.skipped)

    @property
    def is_all_skipped(self) -> bool:
        """Whether the reader, or some function, had every one of its records skipped."""
        if self.rows or not self.skipped:
            return False
        return not self.stats.records_read or any(run.skipped > run.kept for run in self.stats.reaches)
