"""A new table, all or nothing, where CREATE TABLE cannot be rolled back.

The rows go into a staging table that is named after the target and the job. They are committed together with
the job's record in the commit log, and one RENAME then publishes them. So a record counts only once its
staging table is gone. A writer that finds a leftover staging table deletes the record first and the table
second, and that job's next attempt starts afresh.
"""

from contextlib import suppress

import sqlalchemy as sa

from mapmill_worker.connectors.sql.commit_log import CommitLog
from mapmill_worker.connectors.sql.databases.base import Database, TableName, name_hash


class StagingCommitLog(CommitLog):
    def __init__(self, database: Database, table: TableName, job_id: str) -> None:
        super().__init__(database, table, job_id)
        self._prefix = f"_mapmill_new_{name_hash(table.name):x}_"
        self._staging: TableName | None = None
        self._replaces = False

    def create(self, columns: list[str], placeholder: bool, replaces: bool) -> TableName:
        self._staging, self._replaces = self._staging_of(self._job_id), replaces
        self._database.create(self._staging, columns, placeholder)
        return self._staging

    def finish(self) -> None:
        super().finish()
        if self._staging:
            self._database.connection.commit()
            self._publish(self._staging)

    def abandon(self) -> None:
        # A connection that was lost has lost its lock too, so the next writer must clean up.
        if self._staging and not self._database.connection.invalidated:
            with suppress(sa.exc.SQLAlchemyError):
                self._database.connection.rollback()
                self._recover()

    def _publish(self, staging: TableName) -> None:
        quoted = self._database.quoted
        target, old = quoted(*self._table), quoted(self._table.schema, f"{self._prefix}old")
        aside = f"{target} TO {old}, " if self._replaces else ""
        self._database.run(f"RENAME TABLE {aside}{quoted(*staging)} TO {target}")
        if self._replaces:
            self._database.run(f"DROP TABLE {old}")

    def _find_log(self) -> None:
        # Without the lock, MariaDB may refuse even to look for a table that another job is making.
        self._create_log_if_missing()

    def _recover(self) -> None:
        sql = (
            "SELECT table_name FROM information_schema.tables "
            "WHERE table_schema = COALESCE(:schema, DATABASE()) AND INSTR(table_name, :prefix) = 1"
        )
        for name in self._database.run(sql, schema=self._table.schema, prefix=self._prefix).scalars().all():
            sql = f"SELECT job_id FROM {self._quoted_log} WHERE table_name = :table"
            for job_id in self._database.run(sql, table=self._table.name).scalars().all():
                if self._staging_of(job_id).name == name:
                    self._forget(job_id, self._table.name)
            self._database.connection.commit()
            self._database.run(f"DROP TABLE {self._database.quoted(self._table.schema, name)}")

    def _staging_of(self, job_id: str) -> TableName:
        return TableName(self._table.schema, f"{self._prefix}{name_hash(job_id):x}")
