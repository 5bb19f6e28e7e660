"""What a dataset is made of: a graph of nodes, which knows of no cluster. `stages` turns it into stages."""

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
class Connected:
    """What a connector reads."""

    spec: SourceSpec
    name: str
    refusal_elsewhere: str = ""
    """Why workers on another machine cannot read it, if they cannot."""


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
    """The name of its field in the protocol's Step."""
    function: Captured | None = None
    size: int = 0


@dataclass(frozen=True, eq=False, repr=False)
class Union:
    input: "Node"
    right_input: "Node"


@dataclass(frozen=True, eq=False, repr=False)
class Numbered:
    """Stored first, since a pair's position is known only once all before it are counted."""

    input: "Node"


@dataclass(frozen=True, eq=False, repr=False)
class Shuffle:
    name: str
    input: "Node"
    operation: pb.ShuffleInput
    output: pb.ShuffleOutput
    """The protocol's messages, less the stage numbers and the functions below."""
    right_input: "Node | None" = None
    functions: dict[str, Captured] = field(default_factory=dict)
    """By field name: function, sort_values_by, combine, partition_by."""


Node: TypeAlias = Files | Pairs | Connected | Result | Step | Union | Numbered | Shuffle


class Plan(NamedTuple):
    node: Node
    lineage: Lineage = Lineage()
    plain_records: bool = False
    """The keys only say where the records came from, so writers leave them out."""


def inputs_of(node: Node) -> list[Node]:
    return [found for name in ("input", "right_input") if (found := getattr(node, name, None))]


def in_order(last: Node) -> Iterator[Node]:
    """Each node after those that it reads. Without recursion, as a loop can chain thousands of steps."""
    seen: set[Node] = set()
    stack = [(last, False)]
    while stack:
        node, ready = stack.pop()
        if ready:
            yield node
        elif node not in seen:
            seen.add(node)
            stack += [(node, True), *((found, False) for found in reversed(inputs_of(node)))]
