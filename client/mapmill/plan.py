"""What a dataset is made of. Nothing here knows of a cluster; `planner` turns it into stages."""

import os
from dataclasses import dataclass, field
from typing import TypeAlias

from mapmill.capture.functions import Captured
from mapmill.capture.lineage import Lineage
from mapmill.job import Job
from mapmill.pairs_file import PairsFile
from mapmill.paths import Paths
from mapmill_common.proto import job_pb2 as pb
from mapmill_common.proto.formats_pb2 import FileFormat, SqlQuery


@dataclass(frozen=True, eq=False)
class Step:
    kind: str
    """The name of its field in the protocol's Step."""
    function: Captured | None = None
    size: int = 0
    position: tuple[int, int] = (0, 0)
    """Its depth, and the number of its branch. Steps at different positions draw different random numbers."""


@dataclass(frozen=True, eq=False, repr=False)
class Branch:
    """A source and the steps fused after it. A dataset is one branch, or after `union` several in order."""

    source: "Source"
    steps: tuple[Step, ...] = ()
    plain_records: bool = False
    """The keys only say where the records came from, so writers leave them out."""
    lineage: Lineage = field(default_factory=Lineage)


Branches: TypeAlias = tuple[Branch, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Files:
    paths: Paths
    format: FileFormat


@dataclass(frozen=True, eq=False, repr=False)
class Pairs:
    """A block file made by the client: its bytes, or a temporary file."""

    content: bytes | PairsFile
    rows: int
    logical_bytes: int
    splits: int
    upload_name: str = field(default_factory=lambda: os.urandom(32).hex())


@dataclass(frozen=True, eq=False, repr=False)
class Query:
    query: SqlQuery


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """Holding the job keeps its stored result alive."""

    job: Job


@dataclass(frozen=True, eq=False, repr=False)
class Numbered:
    """Stored first, since a pair's position is known only once all before it are counted."""

    input: Branches


@dataclass(frozen=True, eq=False, repr=False)
class Shuffle:
    name: str
    input: Branches
    operation: pb.ShuffleInput
    output: pb.ShuffleOutput
    """The protocol's messages, less the stage numbers and the functions below."""
    right_input: Branches = ()
    functions: dict[str, Captured] = field(default_factory=dict)
    """By field name: function, sort_values_by, combine, partition_by."""
    depth: int = 0


Source: TypeAlias = Files | Pairs | Query | Result | Numbered | Shuffle


def lineage_of(branches: Branches) -> Lineage:
    first, *others = (branch.lineage for branch in branches)
    return first.then(*others) if others else first
