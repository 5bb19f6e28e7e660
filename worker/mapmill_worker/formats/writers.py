"""Pairs into a part file, in any format. The bytes depend on the pairs' values alone."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, BinaryIO

from mapmill_common.encoding.batch import Batch
from mapmill_common.proto.formats_pb2 import PartFormat
from mapmill_worker.formats.compression import compressing
from mapmill_worker.sources_and_sinks import SINKS, class_in

if TYPE_CHECKING:
    from mapmill_common.schema.output_schema import Schema


@dataclass
class PartWriter(ABC):
    format: PartFormat
    summaries: Sequence[bytes] = ()
    """Each `Schema.summary` from the stage before, so that all parts get the same columns."""
    warnings: Counter[str] = field(default_factory=Counter)

    def schema(self) -> "Schema":
        from mapmill_common.schema.output_schema import Depth, Schema

        return Schema(self.format.omit_keys, Depth.NESTED_KINDS, self.summaries)

    def write_part(self, batches: Iterable[Batch], out: BinaryIO) -> None:
        """Write one part, compressed as the format says, and leave `out` open."""
        with compressing(out, self.format.suffix) as compressed:
            self.write(filter(len, batches), compressed)

    @abstractmethod
    def write(self, batches: Iterable[Batch], out: BinaryIO) -> None: ...


def writer_class(part_format: PartFormat) -> type[PartWriter]:
    return class_in(SINKS, PartFormat.Kind.Name(part_format.kind).lower())  # type: ignore[no-any-return]
