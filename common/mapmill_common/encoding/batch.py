"""The unit that moves between the parts of a stage."""

from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from mapmill_common.proto.formats_pb2 import FileFormat
from mapmill_common.proto.job_pb2 import InputFile

Column: TypeAlias = Any
"""A Python list or a `pyarrow.Array`. `columns.to_python` and `columns.encode` take either."""

BATCH_ROWS = 1 << 16
BATCH_BYTES = 1 << 20
WIDEST_STRUCT = 64
"""A tuple or a dict with more items is pickled, as each column has a cost in every block."""


class Repeated(list[Any]):
    """A column that is one value over and over, such as a file's path."""


class Origin(NamedTuple):
    """Where a batch was read, which is enough to work out a line number after a failure."""

    file: InputFile
    format: FileFormat
    start: int
    """The start of the byte range that was read."""
    record: int
    """How many records the reader had given from that range before this batch."""


@dataclass(slots=True)
class Batch:
    keys: Column
    values: Column
    origin: Origin | None = None
    key_kind: type | None = None
    value_kind: type | None = None
    """The exact type of all of a list's items, where that is known."""

    def __len__(self) -> int:
        return len(self.values)

    def cut(self, start: int, end: int) -> "Batch":
        origin = self.origin and self.origin._replace(record=self.origin.record + start)
        return Batch(self.keys[start:end], self.values[start:end], origin)
