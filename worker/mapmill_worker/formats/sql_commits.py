"""What makes a write happen once: a lock on the table, and a note of each job that has committed.

The note goes into the same transaction as the rows, so an attempt that finds it has nothing left to do.
"""

import hashlib
import time

import sqlalchemy as sa

COMMITS = "_mapmill_commits"
KEPT_SECONDS = 30 * 24 * 3600
"""Far longer than any attempt of a job can lag behind the one that committed."""


class CommitLog:
    def __init__(self, connection: sa.Connection, schema: str | None, table: str, job_id: str) -> None:
        self._connection = connection
        self._schema, self._table, self._job_id = schema, table, job_id
        self._log = sa.Table(
            COMMITS,
            sa.MetaData(),
            sa.Column("job_id", sa.String(64), primary_key=True),
            sa.Column("table_name", sa.String(255), primary_key=True),
            sa.Column("committed_at", sa.BigInteger, nullable=False),
            schema=schema,
        )

    def begin(self) -> bool:
        """Wait for the table's other writers, and say whether this job's rows are still to be written."""
        if self._connection.dialect.name == "postgresql":
            self._end_earlier_attempts()
        self._lock(self._table)
        if not sa.inspect(self._connection).has_table(COMMITS, self._schema):
            self._lock(COMMITS)
            self._log.create(self._connection, checkfirst=True)
        mine = self._log.select().where(
            self._log.c.job_id == self._job_id, self._log.c.table_name == self._table
        )
        return self._connection.execute(mine).first() is None

    def finish(self) -> None:
        now = int(time.time())
        self._connection.execute(self._log.delete().where(self._log.c.committed_at < now - KEPT_SECONDS))
        self._connection.execute(
            self._log.insert().values(job_id=self._job_id, table_name=self._table, committed_at=now)
        )

    def _lock(self, name: str) -> None:
        # A writer to SQLite holds the whole database already.
        if self._connection.dialect.name == "postgresql":
            self._connection.execute(sa.text("SELECT pg_advisory_xact_lock(:key)"), {"key": _number(name)})

    def _end_earlier_attempts(self) -> None:
        """An attempt on a frozen or unreachable worker would keep its locks for hours."""
        name = {"name": f"mapmill {_number(self._job_id + self._table):x}"}
        self._connection.execute(sa.text("SELECT set_config('application_name', :name, true)"), name)
        others = (
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
            "WHERE application_name = :name AND usename = current_user AND xact_start < now()"
        )
        self._connection.execute(sa.text(others), name)


def _number(name: str) -> int:
    return int.from_bytes(hashlib.sha256(f"mapmill {name}".encode()).digest()[:7])
