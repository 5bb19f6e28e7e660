"""A worker's disk cache: chunks of remote files, shared by its executors. The least recently used go first.

Each chunk is a file. An SQLite index orders them and holds the budget, because its locks end with a killed
executor. The cache only saves time: when its disk fails or fills, reading goes on without it.
"""

import hashlib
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
CREATE TABLE IF NOT EXISTS chunks (name TEXT PRIMARY KEY, stamp INTEGER, cost INTEGER, used_ns INTEGER);
CREATE INDEX IF NOT EXISTS chunks_by_use ON chunks (used_ns, cost);
"""
_TROUBLE = (OSError, sqlite3.Error)


class DiskCache:
    def __init__(self, folder: str, budget_bytes: int) -> None:
        self._folder = Path(folder)
        self._index_path = self._folder / "index"
        self._budget_bytes = budget_bytes
        self._index: sqlite3.Connection | None = None
        self._lock = threading.Lock()

    def get(self, name: str, size: int, stamp: int = 0) -> bytes | None:
        """The chunk, if it was put with this stamp. Names hold no stamp, since the master knows none."""
        with suppress(*_TROUBLE):
            data = self._path(name, stamp).read_bytes()
            if len(data) == size:
                with self._transaction() as index:
                    index.execute("UPDATE chunks SET used_ns = ? WHERE name = ?", (time.monotonic_ns(), name))
                return data
        return None

    def put(self, name: str, data: bytes, draft_folder: str, stamp: int = 0) -> bool:
        """`draft_folder` is on the same disk, and is emptied when this process dies."""
        cost = max(len(data), _LEAST_COST_BYTES)
        if cost > self._budget_bytes:
            return False
        draft = Path(draft_folder, f"chunk-{os.urandom(8).hex()}")
        try:
            draft.write_bytes(data)
            with self._transaction() as index:
                self._remove(index, name)
                row = name, stamp, cost, time.monotonic_ns()
                index.execute("INSERT INTO chunks VALUES (?, ?, ?, ?)", row)
                self._evict(index)
                draft.replace(self._path(name, stamp))
        except _TROUBLE:
            draft.unlink(missing_ok=True)
            return False
        return True

    def forget(self, names: Iterable[str]) -> None:
        with suppress(*_TROUBLE), self._transaction() as index:
            for name in names:
                self._remove(index, name)

    def names(self) -> set[str] | None:
        """The names of all cached chunks, or None if the index cannot be read just now."""
        if not self._index_path.exists():
            return set()
        with suppress(*_TROUBLE), self._transaction("DEFERRED") as index:
            return {name for (name,) in index.execute("SELECT name FROM chunks")}
        return None

    def _evict(self, index: sqlite3.Connection) -> None:
        (total,) = index.execute("SELECT sum(cost) FROM chunks").fetchone()
        while total > self._budget_bytes:
            name, cost = index.execute("SELECT name, cost FROM chunks ORDER BY used_ns LIMIT 1").fetchone()
            self._remove(index, name)
            total -= cost

    def _remove(self, index: sqlite3.Connection, name: str) -> None:
        if row := index.execute("SELECT stamp FROM chunks WHERE name = ?", (name,)).fetchone():
            self._path(name, row[0]).unlink(missing_ok=True)
            index.execute("DELETE FROM chunks WHERE name = ?", (name,))

    def _path(self, name: str, stamp: int) -> Path:
        return self._folder / hashlib.sha256(f"{stamp} {name}".encode()).hexdigest()

    @contextmanager
    def _transaction(self, kind: str = "IMMEDIATE") -> Iterator[sqlite3.Connection]:
        with self._lock:
            if self._index is None:
                # The wait for locks is short, since the heartbeat reads the index too.
                opened = sqlite3.connect(
                    self._index_path, timeout=1.0, isolation_level=None, check_same_thread=False
                )
                opened.executescript(_SCHEMA)
                self._index = opened
            with self._index:
                self._index.execute(f"BEGIN {kind}")
                yield self._index
