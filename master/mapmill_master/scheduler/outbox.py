"""What the scheduler decides, and the rule for when a decision may take effect.

A decision waits until every write made before it is in the journal. So nothing that a client, a worker or the
store has seen can be undone by the master's death. Writes made during one commit share the next.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from mapmill_common.proto.job_pb2 import Destination, StoredFile

WHOLE = -1
"""In place of a stage or a task: the entry about the whole job, or the whole stage."""


class Key(NamedTuple):
    owner: str
    """A job's id, or an upload's path."""
    stage: int = WHOLE
    task: int = WHOLE


class Write(NamedTuple):
    key: Key
    data: bytes | None
    """None erases the entry, and all that stand under it."""


@dataclass(slots=True)
class Reply:
    caller: object
    answer: object


@dataclass(slots=True)
class Stop:
    worker_id: str
    numbers: list[int]


@dataclass(slots=True)
class Dismiss:
    """End the heartbeat stream of a worker that has been given up."""

    worker_id: str


@dataclass(slots=True)
class Publish:
    job_id: str
    destination: Destination
    parts: list[StoredFile]
    resumed: bool


@dataclass(slots=True)
class Audit:
    """One file of a stage is gone. See whether more are, rather than learn it from one failure each."""

    job_id: str
    paths: list[str]


@dataclass(slots=True)
class Sweep:
    """Delete all that the job's folder holds but these names."""

    job_id: str
    keep: frozenset[str]


@dataclass(slots=True)
class Announce:
    """The job has ended."""

    job_id: str


Decision = Reply | Stop | Dismiss | Publish | Audit | Sweep | Announce


class Outbox:
    def __init__(self) -> None:
        self.commits = 0
        self._writes: list[Write] = []
        self._snapshots: dict[Key, Callable[[], bytes | None]] = {}
        self._held: list[Decision] = []
        self._committing: list[Decision] | None = None
        self._ready: list[Decision] = []

    def write(self, key: Key, data: bytes | None) -> None:
        self._writes.append(Write(key, data))

    def write_latest(self, key: Key, snapshot: Callable[[], bytes | None]) -> None:
        """For an entry that changes often: it is taken once for each commit, unless it is None by then."""
        self._snapshots[key] = snapshot

    def decide(self, decision: Decision) -> None:
        if self.has_writes:
            self._held.append(decision)
        elif self._committing is not None:
            self._committing.append(decision)
        else:
            self._ready.append(decision)

    @property
    def has_writes(self) -> bool:
        return bool(self._writes or self._snapshots)

    @property
    def is_committing(self) -> bool:
        return self._committing is not None

    @property
    def release_commit(self) -> int:
        """What `commits` will be when a decision that is made now takes effect."""
        return self.commits + self.is_committing + self.has_writes

    def begin_commit(self) -> list[Write]:
        assert self._committing is None
        snapshots = (Write(key, snapshot()) for key, snapshot in self._snapshots.items())
        writes = self._writes + [write for write in snapshots if write.data is not None]
        self._writes, self._snapshots = [], {}
        self._committing, self._held = self._held, []
        return writes

    def end_commit(self) -> None:
        assert self._committing is not None
        self._ready += self._committing
        self._committing = None
        self.commits += 1

    def skip_commit(self) -> None:
        """For a master whose state lives and dies with its memory."""
        self._snapshots.clear()
        self.begin_commit()
        self.end_commit()

    def held(self) -> list[Decision]:
        """The decisions that wait for the journal."""
        return [*(self._committing or ()), *self._held]

    def take(self) -> list[Decision]:
        ready, self._ready = self._ready, []
        return ready
