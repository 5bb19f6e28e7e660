"""What the scheduler decides, and the rule for when a decision may take effect.

A decision waits until every write made before it is in the journal. So nothing that a client, a worker or the
store has seen can be undone by the master's death. Writes made during one commit share the next.
"""

from collections.abc import Callable
from typing import NamedTuple

from mapmill_common.proto.job_pb2 import Destination, StoredFile

WHOLE = -1  # in place of a stage or a task: the entry about the whole job, or the whole stage


class Key(NamedTuple):
    owner: str  # a job's id, or an upload's path
    stage: int = WHOLE
    task: int = WHOLE


class Write(NamedTuple):
    key: Key
    data: bytes | None  # None erases the entry, and the entries of its stages or tasks


class Reply(NamedTuple):
    caller: object
    answer: object


class Stop(NamedTuple):
    worker_id: str
    numbers: list[int]


class Dismiss(NamedTuple):
    """End the heartbeat stream of a worker that has been declared lost."""

    worker_id: str


class Publish(NamedTuple):
    job_id: str
    destination: Destination
    parts: list[StoredFile]
    resumed: bool


class Audit(NamedTuple):
    """Check which of a stage's files still exist, so that one failure reveals all the lost ones."""

    job_id: str
    paths: list[str]


class Sweep(NamedTuple):
    """Delete every file in the job's folder except those named in `keep`."""

    job_id: str
    keep: frozenset[str]


class Announce(NamedTuple):
    """Tell a job's watchers that the job has ended."""

    job_id: str


Decision = Reply | Stop | Dismiss | Publish | Audit | Sweep | Announce


class Outbox:
    def __init__(self) -> None:
        self.commits = 0
        self._writes: list[Write] = []
        self._snapshots: dict[Key, Callable[[], bytes]] = {}
        self._held: list[Decision] = []
        self._committing: list[Decision] | None = None
        self._ready: list[Decision] = []

    def write(self, key: Key, data: bytes | None) -> None:
        self._writes.append(Write(key, data))

    def erase_job(self, job_id: str) -> None:
        self._snapshots = {key: take for key, take in self._snapshots.items() if key.owner != job_id}
        self.write(Key(job_id), None)

    def write_latest(self, key: Key, snapshot: Callable[[], bytes]) -> None:
        """For an entry that changes often: `snapshot` is called once, when the next commit begins."""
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
        writes = self._writes + [Write(key, snapshot()) for key, snapshot in self._snapshots.items()]
        self._writes, self._snapshots = [], {}
        self._committing, self._held = self._held, []
        return writes

    def end_commit(self) -> None:
        assert self._committing is not None
        self._ready += self._committing
        self._committing = None
        self.commits += 1

    def skip_commit(self) -> None:
        """Drop the writes and release the decisions, for a master that has no journal."""
        self._snapshots.clear()
        self.begin_commit()
        self.end_commit()

    def held(self) -> list[Decision]:
        """The decisions that wait for the journal."""
        return [*(self._committing or ()), *self._held]

    def take(self) -> list[Decision]:
        ready, self._ready = self._ready, []
        return ready
