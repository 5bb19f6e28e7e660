"""What the parts of one running attempt share."""

import reprlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

import pyarrow as pa

from mapmill_common.blocks.files import BlockReader
from mapmill_common.blocks.rows import Rows, value_count
from mapmill_common.encoding.buffers import Numbers
from mapmill_common.encoding.columns import to_python
from mapmill_common.errors import InputError
from mapmill_common.proto.job_pb2 import Blob
from mapmill_common.proto.task_pb2 import SkippedRecord, StagePlan, Task, TaskStats
from mapmill_common.store.locations import Stores
from mapmill_worker.input_files import InputFiles
from mapmill_worker.spill import SpillSpace
from mapmill_worker.user_code.turns import Turns


class CommandFailed(Exception):
    """A Streaming command failed. The message is complete, so no traceback is shown."""


@dataclass
class Attempt:
    plan: StagePlan
    task: Task
    stores: Stores
    files: InputFiles
    space: SpillSpace
    turns: Turns
    open_blocks: Callable[[Blob], BlockReader]
    counters: dict[str, int]
    stats: TaskStats = field(default_factory=TaskStats)
    warnings: Counter[str] = field(default_factory=Counter)
    skipped: list[SkippedRecord] = field(default_factory=list)

    def skip(self, record: SkippedRecord) -> None:
        allowed = self.plan.options.skip_bad_records
        if len(self.skipped) >= allowed:
            place = f"{record.path}, line {record.line}: " if record.path else ""
            raise InputError(
                f"more records are bad than skip_bad_records={allowed} allows. "
                f"The last is {place}{record.record}\n{record.error}"
            )
        self.skipped.append(record)

    def counted(self, pieces: Iterable[Rows]) -> Iterator[Rows]:
        for rows in pieces:
            self.stats.records_read += value_count(rows)
            self.stats.bytes_read += rows.nbytes
            yield rows

    def note_heaviest_key(self, sizes: Numbers, key_of: Callable[[int], pa.Array]) -> None:
        heaviest = int(sizes.argmax())
        if sizes[heaviest] > self.stats.heaviest_key_rows:
            self.stats.heaviest_key_rows = int(sizes[heaviest])
            self.stats.heaviest_key = reprlib.repr(to_python(key_of(heaviest))[0])
