"""A dataset's plan: a graph of nodes that knows no cluster. `stages.py` turns the plan into stages."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from mapmill.capture.functions import Captured
from mapmill.capture.lineage import Lineage
from mapmill.paths.expansion import Paths
from mapmill.planning.pairs_file import PairsFile
from mapmill_common.proto import job_pb2 as pb
from mapmill_common.proto.formats_pb2 import FileFormat, SourceSpec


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
class ConnectorRead:
    """The records of a connector's source, such as a SQL query."""

    spec: SourceSpec
    name: str
    local_only_reason: str = ""
    """Why workers on another machine cannot read the source. Empty if they can."""


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """A job's stored result."""

    job_id: str
    cluster_id: str
    handle: Any
    """The result stays stored for as long as something refers to the job's handle."""


@dataclass(frozen=True, eq=False, repr=False)
class Step:
    input: "Node"
    kind: str
    """The name of a field in the protocol's `Step` message, such as "map" or "filter"."""
    function: Captured | None = None
    size: int = 0


@dataclass(frozen=True, eq=False, repr=False)
class Union:
    input: "Node"
    right_input: "Node"


@dataclass(frozen=True, eq=False, repr=False)
class Enumerate:
    """The input is stored first, since a pair's position depends on the count of all earlier pairs."""

    input: "Node"


@dataclass(frozen=True, eq=False, repr=False)
class Shuffle:
    name: str
    input: "Node"
    operation: pb.ShuffleInput
    output: pb.ShuffleOutput
    """`operation` and `output` lack their stage numbers and functions, which the planner fills in."""
    right_input: "Node | None" = None
    functions: dict[str, Captured] = field(default_factory=dict)
    """By field name: function, sort_values_by, combine, partition_by."""


Node: TypeAlias = Files | Pairs | ConnectorRead | Result | Step | Union | Enumerate | Shuffle


class Plan(NamedTuple):
    node: Node
    lineage: Lineage = Lineage()
    plain_records: bool = False
    """The keys only say where the records came from, so writers leave them out."""


def inputs_of(node: Node) -> list[Node]:
    return [found for name in ("input", "right_input") if (found := getattr(node, name, None))]


def in_order(last: Node) -> Iterator[Node]:
    """The nodes in topological order. Not recursive, because a loop can chain thousands of steps."""
    seen: set[Node] = set()
    stack = [(last, False)]
    while stack:
        node, ready = stack.pop()
        if ready:
            yield node
        elif node not in seen:
            seen.add(node)
            stack += [(node, True), *((found, False) for found in reversed(inputs_of(node)))]
