"""The master's memory across restarts: entries by job, stage and task, in SQLite."""

import fcntl
import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from itertools import groupby
from pathlib import Path

from mapmill_common.errors import ClusterError
from mapmill_master.refusals import DiskFull
from mapmill_master.scheduler.outbox import WHOLE, Key, Write
from mapmill_master.storage.migrations import FORMAT_VERSION, STEPS

FILE_NAME = "journal.sqlite"
_RESERVE_BYTES = 4 << 20
_SCHEMA = (
    "CREATE TABLE cluster (id TEXT NOT NULL, start_count INTEGER NOT NULL)",
    "CREATE TABLE entries (owner TEXT, stage INTEGER, task INTEGER, data BLOB NOT NULL,"
    " PRIMARY KEY (owner, stage, task))",
)


class JournalError(ClusterError):
    """The journal cannot be opened or written."""


class Journal:
    """Opening a journal migrates it to the current format. Use it from one thread at a time."""

    def __init__(self, database: sqlite3.Connection, new_cluster_id: str) -> None:
        self._database = database
        with database:
            database.execute("BEGIN IMMEDIATE")
            if not _format_version(database):
                for statement in _SCHEMA:
                    database.execute(statement)
                database.execute("INSERT INTO cluster VALUES (?, -1)", (new_cluster_id,))
            database.execute("UPDATE cluster SET start_count = start_count + 1")
            row: tuple[str, int] = database.execute("SELECT id, start_count FROM cluster").fetchone()
            self.cluster_id, self.start_count = row
            for version in range(_format_version(database) or FORMAT_VERSION, FORMAT_VERSION):
                for owner, entries in groupby(list(self.entries()), lambda entry: entry[0].owner):
                    if "/" not in owner:  # A job's id, and not an upload's path.
                        self._apply(STEPS[version](self.cluster_id, owner, dict(entries)))
            database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")

    def entries(self) -> Iterator[tuple[Key, bytes]]:
        query = "SELECT owner, stage, task, data FROM entries ORDER BY owner, stage, task"
        for owner, stage, task, data in self._database.execute(query):
            yield Key(owner, stage, task), data

    def commit(self, writes: Sequence[Write]) -> None:
        """Make all of the writes durable, or none of them."""
        try:
            with self._database:
                self._database.execute("BEGIN IMMEDIATE")
                self._apply(writes)
        except sqlite3.Error as error:
            kind = DiskFull if error.sqlite_errorcode == sqlite3.SQLITE_FULL else JournalError
            raise kind(f"cannot write the journal: {error}") from error

    def _apply(self, writes: Iterable[Write]) -> None:
        for erases, run in groupby(writes, lambda write: write.data is None):
            if erases:
                for key, _ in run:
                    self._erase(key)
            else:
                rows = ((*key, data) for key, data in run)
                self._database.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?)", rows)

    def _erase(self, key: Key) -> None:
        depth = 1 if key.stage == WHOLE else 2 if key.task == WHOLE else 3
        condition = " AND ".join(f"{column} = ?" for column in Key._fields[:depth])
        self._database.execute(f"DELETE FROM entries WHERE {condition}", key[:depth])


class StateFolder:
    """A journal on disk, held by one master at a time."""

    def __init__(self, folder: str, new_cluster_id: str) -> None:
        self._folder = folder
        self._reserve = os.path.join(folder, "reserve")
        try:
            with ExitStack() as stack:
                self._lock(stack)
                self.journal = Journal(self._open(stack), new_cluster_id)
                self._resources = stack.pop_all()
        except (OSError, sqlite3.Error) as error:
            raise JournalError(f"cannot open the master's state in {folder}: {error}") from error
        self._has_reserve = self._make_reserve()

    def _lock(self, stack: ExitStack) -> None:
        os.makedirs(self._folder, mode=0o700, exist_ok=True)
        held = os.open(self._folder, os.O_RDONLY)
        stack.callback(os.close, held)
        try:
            fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise JournalError(f"another master is using {self._folder}; give each its own --state") from None

    def _open(self, stack: ExitStack) -> sqlite3.Connection:
        path = os.path.join(self._folder, FILE_NAME)
        # Closing a connection can rewrite the file, so a newer format is refused from the header alone.
        with suppress(FileNotFoundError), open(path, "rb") as file:
            if (header := file.read(64)).startswith(b"SQLite format 3\0"):
                self._check_version(int.from_bytes(header[60:64]))
        if os.path.exists(f"{path}-wal"):
            with closing(sqlite3.connect(f"{Path(path).absolute().as_uri()}?mode=ro", uri=True)) as reader:
                self._check_version(_format_version(reader))
        os.chmod(self._folder, 0o700)
        database = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        stack.callback(database.close)
        for setting in ("auto_vacuum = FULL", "journal_mode = WAL", "synchronous = FULL", "fullfsync = ON"):
            database.execute(f"PRAGMA {setting}")
        database.execute(f"PRAGMA journal_size_limit = {_RESERVE_BYTES}")
        return database

    def _check_version(self, version: int) -> None:
        if version > FORMAT_VERSION:
            raise JournalError(
                f"the state in {self._folder} has format {version}, and this mapmill reads up to "
                f"{FORMAT_VERSION}; upgrade mapmill, or use another --state"
            )

    def commit(self, writes: Sequence[Write]) -> None:
        """Commit. If that fails, as on a full disk, delete the reserve file to make room, and try again."""
        try:
            self.journal.commit(writes)
        except (JournalError, DiskFull):
            self._has_reserve = False
            with suppress(OSError):
                os.unlink(self._reserve)
            self.journal.commit(writes)
        else:
            self._has_reserve = self._has_reserve or self._make_reserve()

    def _make_reserve(self) -> bool:
        with suppress(OSError):
            space = os.statvfs(self._folder)
            if space.f_bavail * space.f_frsize > 2 * _RESERVE_BYTES:
                with open(self._reserve, "wb") as file:
                    file.write(os.urandom(_RESERVE_BYTES))  # zeros take no room where files are compressed
                return True
        return False

    def close(self) -> None:
        self._resources.close()


def _format_version(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])
