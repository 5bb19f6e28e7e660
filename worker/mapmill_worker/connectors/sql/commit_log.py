"""What makes a write happen once: a lock on the table, and a record of each job that has committed.

The record goes into the same transaction as the rows, so an attempt that finds it has nothing left to do.
"""

import time

import sqlalchemy as sa

from mapmill_worker.connectors.sql.databases.base import Database, TableName

COMMITS = "_mapmill_commits"
KEPT_SECONDS = 30 * 24 * 3600
"""How long a record is kept: far longer than an attempt can lag behind the one that committed."""
_COLUMNS: dict[str, sa.types.TypeEngine[str] | sa.types.TypeEngine[int]] = {
    "job_id": sa.String(64),
    "table_name": sa.String(255),
    "committed_at": sa.BigInteger(),
}


class CommitLog:
    def __init__(self, database: Database, table: TableName, job_id: str) -> None:
        self._database, self._table, self._job_id = database, table, job_id
        self._log = TableName(table.schema, COMMITS)
        self._quoted_log = database.quoted(*self._log)

    def begin(self) -> bool:
        """Wait for the table's other writers, and say whether this job's rows are still to be written."""
        self._database.claim(self._table, self._job_id)
        self._database.lock(self._table)
        self._find_log()
        self._database.check_rolls_back(self._log)
        self._recover()
        sql = f"SELECT 1 FROM {self._quoted_log} WHERE job_id = :job AND table_name = :table"
        return self._database.run(sql, job=self._job_id, table=self._table.name).first() is None

    def create(self, columns: list[str], placeholder: bool, replaces: bool) -> TableName:
        """Make the table so that others see it only with its rows. Returns the name to insert into."""
        if replaces:
            self._database.run(f"DROP TABLE {self._database.quoted(*self._table)}")
        self._database.create(self._table, columns, placeholder)
        return self._table

    def finish(self) -> None:
        now = int(time.time())
        # One DELETE by age would lock every record in MariaDB, and jobs that end together would deadlock.
        sql = f"SELECT job_id, table_name FROM {self._quoted_log} WHERE committed_at < :oldest"
        for job_id, table in self._database.run(sql, oldest=now - KEPT_SECONDS).all():
            self._forget(job_id, table)
        self._database.insert(self._log, list(_COLUMNS), [[(self._job_id, self._table.name, now)]])

    def abandon(self) -> None:
        """Remove what a rollback would leave behind."""

    def _find_log(self) -> None:
        # The lock would last until the commit, so it is taken only where the log is missing.
        if not self._database.has_table(self._log):
            self._create_log_if_missing()

    def _create_log_if_missing(self) -> None:
        self._database.lock(self._log)
        if not self._database.has_table(self._log):
            dialect = self._database.connection.dialect
            columns = [f"{name} {kind.compile(dialect)} NOT NULL" for name, kind in _COLUMNS.items()]
            self._database.create(self._log, [*columns, "PRIMARY KEY (job_id, table_name)"])
        self._database.unlock(self._log)

    def _recover(self) -> None:
        """Remove what writers that were killed have left behind."""

    def _forget(self, job_id: str, table: str) -> None:
        sql = f"DELETE FROM {self._quoted_log} WHERE job_id = :job AND table_name = :table"
        self._database.run(sql, job=job_id, table=table)
