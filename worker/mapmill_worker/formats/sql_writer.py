"""All of a job's rows into a table, in one transaction."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import chain
from typing import Any

import sqlalchemy as sa
from sqlalchemy.types import TypeEngine

from mapmill_common.errors import OutputError, OutputExists
from mapmill_common.proto.formats_pb2 import SqlTable
from mapmill_common.records.batch import Batch
from mapmill_common.records.kinds import refusal
from mapmill_common.records.schema import Depth, Schema
from mapmill_common.scalars import from_message
from mapmill_worker.formats.sql_commits import CommitLog
from mapmill_worker.formats.sql_connection import quoted, statement, transaction
from mapmill_worker.formats.sql_values import column_type, stored_values

# In one statement. SQLite takes many rows to a statement twice as fast as one.
_SQLITE_PARAMETERS = 200
_STAND_IN = "mapmill_had_no_rows"
"""Names a constraint on a table that was made with no rows to tell its columns."""


def write_table(batches: Iterable[Batch], table: SqlTable, summaries: Sequence[bytes], job_id: str) -> None:
    schema = Schema(table.omit_keys, Depth.KIND, summaries)
    with transaction(table.url, writing=True) as connection:
        target = _Target(connection, table, schema)
        log = CommitLog(connection, target.namespace, target.name, job_id)
        if log.begin():
            target.prepare()
            target.load(filter(len, batches))
            log.finish()


class _Target:
    def __init__(self, connection: sa.Connection, table: SqlTable, schema: Schema) -> None:
        self._connection, self._table, self._schema = connection, table, schema
        self._sqlite = connection.dialect.name == "sqlite"
        self.namespace: str | None = None
        self.name = table.table
        if "." in self.name and not self._sqlite:
            self.namespace, self.name = self.name.split(".", 1)
        self._quoted_name = quoted(connection, self.namespace, self.name)
        self._types: dict[str, TypeEngine[Any]] = {}
        self._where: dict[str, Any] = {}

    def prepare(self) -> None:
        """Make the table, or make room in it."""
        self._check_name(self.name)
        exists = sa.inspect(self._connection).has_table(self.name, self.namespace)
        if exists and self._table.if_exists == SqlTable.FAIL:
            raise OutputExists(
                f'the table {self._table.table!r} exists; pass if_exists="append" or "replace"'
            )
        if exists and self._schema.shapes and self._is_stand_in():
            self._connection.execute(statement(f"DROP TABLE {self._quoted_name}"))
            exists = False
        if not exists:
            self._create()
        if self._schema.shapes or (exists and not self._is_stand_in()):
            self._find_columns()
            if exists and self._table.if_exists == SqlTable.REPLACE:
                self._delete()

    def load(self, batches: Iterable[Batch]) -> None:
        blocks = map(self._rows, batches)
        if not self._schema.shapes:
            list(blocks)  # Any pair at all is then an error.
        elif self._connection.dialect.driver == "psycopg":
            self._copy(chain.from_iterable(blocks))
        else:
            self._insert(blocks)

    def _is_stand_in(self) -> bool:
        checks = sa.inspect(self._connection).get_check_constraints(self.name, self.namespace)
        return (
            any(check["name"] == _STAND_IN for check in checks)
            and not self._connection.execute(statement(f"SELECT 1 FROM {self._quoted_name} LIMIT 1")).first()
        )

    def _create(self) -> None:
        dialect = self._connection.dialect
        columns = []
        for name, shape in self._schema.shapes.items():
            self._check_name(name)
            columns.append(
                f"{quoted(self._connection, name)} {column_type(shape, name, self._sqlite).compile(dialect)}"
            )
        if not columns:
            names = ["value"] if self._table.omit_keys else ["key", "value"]
            columns = [
                f"{quoted(self._connection, name)} TEXT"
                for name in dict.fromkeys([*names, *sorted(self._table.where)])
            ]
            columns.append(f"CONSTRAINT {_STAND_IN} CHECK (1 = 1)")
        self._connection.execute(statement(f"CREATE TABLE {self._quoted_name} ({', '.join(columns)})"))

    def _check_name(self, name: str) -> None:
        limit = self._connection.dialect.max_identifier_length
        # PostgreSQL would cut a longer name short.
        if "\0" in name or len(name.encode(errors="replace")) > limit:
            raise OutputError(
                f"{name!r} cannot name a table or column: it holds a NUL, or is over {limit} bytes long"
            )

    def _find_columns(self) -> None:
        fold = str.lower if self._sqlite else str
        found = sa.inspect(self._connection).get_columns(self.name, self.namespace)
        types = {fold(column["name"]): column["type"] for column in found}
        names = list(self._schema.shapes)
        if len(set(map(fold, names))) < len(names):
            raise OutputError(f"SQLite cannot tell columns apart by case alone, as in {', '.join(names)}")
        for name in [*names, *self._table.where]:
            if fold(name) not in types:
                known = ", ".join(repr(column["name"]) for column in found)
                advice = "; keys=False leaves the key out" if name.startswith("key") else ""
                raise refusal(name, f"is not in the table {self._table.table!r}, which has {known}{advice}")
            self._types[name] = types[fold(name)]
        for name, value in sorted(self._table.where.items()):
            if names and name not in names:
                raise refusal(name, "is in where=, so every written row must have it, but none does")
            [self._where[name]] = stored_values([from_message(value)], name, self._types[name], self._sqlite)

    def _delete(self) -> None:
        tests = [
            f"{quoted(self._connection, name)} {'IS NULL' if value is None else f'= :value_{at}'}"
            for at, (name, value) in enumerate(self._where.items())
        ]
        sql = f"DELETE FROM {self._quoted_name}{' WHERE ' if tests else ''}{' AND '.join(tests)}"
        self._connection.execute(
            statement(sql), {f"value_{at}": value for at, value in enumerate(self._where.values())}
        )

    def _rows(self, batch: Batch) -> list[tuple[Any, ...]]:
        columns = {
            name: stored_values(column, name, self._types[name], self._sqlite)
            for name, column in self._schema.columns(batch).items()
        }
        for name, wanted in self._where.items():
            for value in columns[name]:
                # The database reads "2024-05-01" and that date alike.
                if value != wanted and (value is None or wanted is None or str(value) != str(wanted)):
                    raise refusal(
                        name, f"holds {value!r} in a written row, but where= allows only {wanted!r}"
                    )
        return list(zip(*columns.values(), strict=True))

    def _copy(self, rows: Iterator[tuple[Any, ...]]) -> None:
        names = ", ".join(quoted(self._connection, name) for name in self._schema.shapes)
        driver: Any = self._connection.connection.driver_connection
        with driver.cursor() as cursor, cursor.copy(f"COPY {self._quoted_name} ({names}) FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)

    def _insert(self, blocks: Iterator[list[tuple[Any, ...]]]) -> None:
        names = ", ".join(quoted(self._connection, name) for name in self._schema.shapes)
        width = len(self._schema.shapes)

        @cache
        def inserter(count: int) -> Callable[[list[tuple[Any, ...]]], object]:
            """For `count` rows at a time. It goes straight to the driver, which is several times as fast."""
            places = [f"value_{at}" for at in range(count * width)]
            values = ", ".join(
                f"(:{', :'.join(places[at : at + width])})" for at in range(0, len(places), width)
            )
            compiled = statement(f"INSERT INTO {self._quoted_name} ({names}) VALUES {values}").compile(
                self._connection
            )
            return lambda rows: self._connection.exec_driver_sql(
                compiled.string,
                rows if compiled.positional else [dict(zip(places, row, strict=True)) for row in rows],
            )

        most = max(1, _SQLITE_PARAMETERS // width) if self._sqlite else 1
        for rows in blocks:
            full = len(rows) - len(rows) % most if most > 1 else 0
            if full:
                inserter(most)(
                    [tuple(chain.from_iterable(rows[at : at + most])) for at in range(0, full, most)]
                )
            if full < len(rows):
                inserter(1)(rows[full:])
