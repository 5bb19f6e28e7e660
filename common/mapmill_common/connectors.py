"""The interface of a source or a sink that is not made of files. Its methods run on the workers."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any

from mapmill_common.encoding.batch import Batch
from mapmill_common.proto.formats_pb2 import SinkSpec, SourceSpec
from mapmill_common.schema.output_schema import Schema


class Source(ABC):
    def __init__(self, spec: SourceSpec) -> None:
        self.spec = spec

    @abstractmethod
    def splits(self) -> list[Any]:
        """Picklable descriptions of the parts that tasks read side by side. One task calls it for a job."""

    @abstractmethod
    def read(self, split: Any) -> Iterator[Batch]: ...


class Sink(ABC):
    backups_are_safe = False
    """Whether two attempts may write at the same time."""

    def __init__(self, spec: SinkSpec) -> None:
        self.spec = spec

    @abstractmethod
    def write(self, batches: Iterable[Batch], schema: Schema, job_id: str) -> None:
        """Write all of a job's pairs and commit them, or leave nothing. `schema` has their columns.

        A retry may follow an attempt that had committed, and must then add nothing. Detect that by `job_id`.
        """
