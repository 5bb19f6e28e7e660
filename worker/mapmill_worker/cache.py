"""A worker's disk cache: chunks of remote files, shared by its executors. The least recently used go first.

Each chunk is a file. An SQLite index orders them and holds the budget, because its locks end with a killed
executor. The index also has the names under which the master knows the data of past tasks. A name goes as
soon as a chunk goes that was used after its task began, so the master is never promised too much.

The cache only saves time: when its disk fails or fills, reading goes on without it.
"""

import os
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_LEAST_COST_BYTES = 64 << 10
"""What the smallest chunk counts as, which bounds the number of files."""
_SCHEMA = """
PRAGMA synchronous = OFF;
PRAGMA journal_mode = TRUNCATE;
CREATE TABLE IF NOT EXISTS chunks (key TEXT PRIMARY KEY, cost INTEGER, used_ns INTEGER);
CREATE INDEX IF NOT EXISTS chunks_by_use ON chunks (used_ns, cost);
CREATE TABLE IF NOT EXISTS names (name TEXT PRIMARY KEY, since_ns INTEGER, whole INTEGER);
CREATE INDEX IF NOT EXISTS names_by_age ON names (since_ns);
"""
_TROUBLE = (OSError, sqlite3.Error)


class DiskCache:
    def __init__(self, folder: str, budget_bytes: int) -> None:
        self._folder = Path(folder)
        self._index_path = self._folder / "index"
        self._budget_bytes = budget_bytes
        self._index: sqlite3.Connection | None = None
        self._lock = threading.Lock()

    def get(self, key: str, size: int) -> bytes | None:
        with suppress(*_TROUBLE):
            data = (self._folder / key).read_bytes()
            if len(data) == size:
                with self._transaction() as index:
                    index.execute("UPDATE chunks SET used_ns = ? WHERE key = ?", (time.monotonic_ns(), key))
                return data
        return None

    def put(self, key: str, data: bytes, draft_folder: str) -> bool:
        """`draft_folder` is on the same disk, and is emptied when this process dies."""
        cost = max(len(data), _LEAST_COST_BYTES)
        if cost > self._budget_bytes:
            return False
        draft = Path(draft_folder, f"chunk-{os.urandom(8).hex()}")
        try:
            draft.write_bytes(data)
            with self._transaction() as index:
                index.execute("REPLACE INTO chunks VALUES (?, ?, ?)", (key, cost, time.monotonic_ns()))
                self._evict(index)
                draft.replace(self._folder / key)
        except _TROUBLE:
            draft.unlink(missing_ok=True)
            return False
        return True

    def forget(self, keys: Iterable[str]) -> None:
        with suppress(*_TROUBLE), self._transaction() as index:
            for key in keys:
                self._remove(index, key)

    def expect(self, names: Iterable[str]) -> None:
        """A task begins to read the data of these names."""
        with suppress(*_TROUBLE), self._transaction() as index:
            now = time.monotonic_ns()
            rows = [(name, now) for name in names]
            index.executemany(
                "INSERT INTO names VALUES (?1, ?2, 0) ON CONFLICT (name) DO UPDATE SET since_ns = ?2", rows
            )

    def conclude(self, names: Iterable[str], whole: bool) -> list[str]:
        """That task has ended. Gives the names whose data is all still here."""
        change = "UPDATE names SET whole = 1" if whole else "DELETE FROM names"
        with suppress(*_TROUBLE), self._transaction() as index:
            return [n for n in names if index.execute(f"{change} WHERE name = ?", (n,)).rowcount and whole]
        return []

    def names(self) -> set[str]:
        if self._index_path.exists():
            with suppress(*_TROUBLE), self._transaction() as index:
                return {name for (name,) in index.execute("SELECT name FROM names WHERE whole")}
        return set()

    def _evict(self, index: sqlite3.Connection) -> None:
        (total,) = index.execute("SELECT sum(cost) FROM chunks").fetchone()
        while total > self._budget_bytes:
            key, cost, used_ns = index.execute("SELECT * FROM chunks ORDER BY used_ns LIMIT 1").fetchone()
            self._remove(index, key)
            index.execute("DELETE FROM names WHERE since_ns <= ?", (used_ns,))
            total -= cost

    def _remove(self, index: sqlite3.Connection, key: str) -> None:
        (self._folder / key).unlink(missing_ok=True)
        index.execute("DELETE FROM chunks WHERE key = ?", (key,))

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            if self._index is None:
                opened = sqlite3.connect(self._index_path, isolation_level=None, check_same_thread=False)
                opened.executescript(_SCHEMA)
                self._index = opened
            with self._index:
                self._index.execute("BEGIN IMMEDIATE")
                yield self._index
