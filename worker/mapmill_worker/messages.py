"""What passes between a slot and its executor. Protobuf messages travel as their bytes."""

from dataclasses import dataclass, field
from typing import NamedTuple


@dataclass(frozen=True)
class Setup:
    master: str
    secret: str | None = field(repr=False)
    shared: str | None
    memory_bytes: int
    cache_folder: str
    cache_bytes: int
    temporary_store: bool = False


class TaskRequest(NamedTuple):
    plan: bytes | None
    """None if the plan is the same as in the last request."""
    task: bytes
    other_jobs: tuple[str, ...] = ()
    """Sent with a plan: the other jobs under way, whose loaded functions the executor should keep."""


class TaskResult(NamedTuple):
    report: bytes
    shuffled: bool
    cached: set[str]
    """The chunks of the disk cache that the task used."""
    local_bytes: int
    remote_bytes: int
