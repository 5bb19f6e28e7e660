"""All of a job's rows into a table, in one transaction."""

from collections.abc import Iterable
from typing import Any

from mapmill_common.connectors import Sink
from mapmill_common.encoding.batch import Batch
from mapmill_common.errors import OutputError, OutputExists
from mapmill_common.proto.formats_pb2 import SinkSpec
from mapmill_common.schema.infer import NESTED, Shape, common_kind, shape_of
from mapmill_common.schema.output_schema import Schema
from mapmill_common.schema.value_types import bad_column
from mapmill_common.values.scalars import from_message
from mapmill_worker.connectors.sql.commit_log import CommitLog
from mapmill_worker.connectors.sql.connection import transaction
from mapmill_worker.connectors.sql.databases.base import Database, Rows, TableColumn, TableName
from mapmill_worker.connectors.sql.staging import StagingCommitLog
from mapmill_worker.connectors.sql.values import ColumnWriter


class SqlSink(Sink):
    def write(self, batches: Iterable[Batch], schema: Schema, job_id: str) -> None:
        with transaction(self.spec.url, writing=True) as database:
            target = _Target(database, self.spec, schema)
            log_class = CommitLog if database.ROLLS_BACK_CREATE else StagingCommitLog
            log = log_class(database, target.name, job_id)
            if log.begin():
                try:
                    target.prepare(log)
                    target.load(schema.pieces(filter(len, batches)))
                    log.finish()
                except BaseException:
                    log.abandon()
                    raise


class _Target:
    def __init__(self, database: Database, table: SinkSpec, schema: Schema) -> None:
        self._database, self._table, self._schema = database, table, schema
        self.name = TableName(None, table.table)
        if "." in table.table and database.HAS_SCHEMAS:
            self.name = TableName(*table.table.split(".", 1))
        self._check_name(self.name.name)
        self._columns: dict[str, TableColumn] = {}
        self._writers: dict[str, ColumnWriter] = {}
        self._where: dict[str, Any] = {}

    def prepare(self, log: CommitLog) -> None:
        """Create the table, or delete the rows that are to be replaced."""
        exists = self._database.has_table(self.name)
        if exists and self._table.if_exists == SinkSpec.FAIL:
            raise OutputExists(
                f'the table {self._table.table!r} exists; pass if_exists="append" or "replace"'
            )
        placeholder = exists and self._is_placeholder()
        is_new = not exists or (placeholder and bool(self._schema.shapes))
        if is_new:
            self.name = log.create(self._new_columns(), placeholder=not self._schema.shapes, replaces=exists)
        self._database.check_rolls_back(self.name)
        if self._schema.shapes or not (is_new or placeholder):
            self._find_columns()
            if not is_new and self._table.if_exists == SinkSpec.REPLACE:
                self._delete()

    def load(self, batches: Iterable[Batch]) -> None:
        blocks = map(self._rows, batches)
        if self._schema.shapes:
            self._database.insert(self.name, list(self._schema.shapes), blocks)
        else:
            list(blocks)  # With no columns, any pair at all raises an error.

    def _is_placeholder(self) -> bool:
        any_row = f"SELECT 1 FROM {self._database.quoted(*self.name)} LIMIT 1"
        return self._database.is_placeholder(self.name) and not self._database.run(any_row).first()

    def _new_columns(self) -> list[str]:
        shapes = self._schema.shapes
        if not shapes:
            names = ["value"] if self._table.omit_keys else ["key", "value"]
            shapes = dict.fromkeys([*names, *sorted(self._table.where)], Shape())
        columns = []
        for name, shape in shapes.items():
            self._check_name(name)
            kind = "JSON" if shape.kinds and shape.kinds <= NESTED else common_kind(shape, name)
            columns.append(f"{self._database.quoted(name)} {self._database.new_type(kind, shape)}")
        return columns

    def _check_name(self, name: str) -> None:
        # PostgreSQL would cut a long name short.
        if problem := self._database.name_problem(name):
            raise OutputError(f"{name!r} cannot name a table or column: {problem}")

    def _find_columns(self) -> None:
        fold = str.lower if self._database.IGNORES_COLUMN_CASE else str
        found = {fold(column.name): column for column in self._database.columns(self.name)}
        names = list(self._schema.shapes)
        if len(set(map(fold, names))) < len(names):
            raise OutputError(
                f"this database cannot tell columns apart by case alone, as in {', '.join(names)}"
            )
        for name in [*names, *self._table.where]:
            if fold(name) not in found:
                known = ", ".join(repr(column.name) for column in found.values())
                advice = "; keys=False leaves the key out" if name.startswith("key") else ""
                raise bad_column(
                    name, f"is not in the table {self._table.table!r}, which has {known}{advice}"
                )
            self._columns[name] = found[fold(name)]
        self._writers = {name: self._writer(name, shape) for name, shape in self._schema.shapes.items()}
        for name, message in sorted(self._table.where.items()):
            if names and name not in names:
                raise bad_column(name, "is in where=, so every written row must have it, but none does")
            value = [from_message(message)]
            [self._where[name]] = self._writer(name, shape_of(value, name)).stored_values(value)

    def _writer(self, name: str, shape: Shape) -> ColumnWriter:
        return ColumnWriter(self._database, self.name, self._columns[name], shape)

    def _delete(self) -> None:
        database = self._database
        tests = [
            f"{database.quoted(name)} IS NULL"
            if value is None
            else database.equals(self._columns[name], f"value_{at}")
            for at, (name, value) in enumerate(self._where.items())
        ]
        database.run(
            f"DELETE FROM {database.quoted(*self.name)}{' WHERE ' if tests else ''}{' AND '.join(tests)}",
            **{f"value_{at}": database.storable(value) for at, value in enumerate(self._where.values())},
        )

    def _rows(self, batch: Batch) -> Rows:
        columns = {
            name: self._writers[name].stored_values(column)
            for name, column in self._schema.columns(batch).items()
        }
        for name, wanted in self._where.items():
            for value in columns[name]:
                # The database reads "2024-05-01" and that date alike.
                if value != wanted and (value is None or wanted is None or str(value) != str(wanted)):
                    raise bad_column(
                        name, f"holds {value!r} in a written row, but where= allows only {wanted!r}"
                    )
        return list(zip(*columns.values(), strict=True))
