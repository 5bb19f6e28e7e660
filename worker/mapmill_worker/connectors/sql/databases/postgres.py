"""PostgreSQL. Every value is sent as text, so a cast of that text shows what a column would store."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from itertools import chain
from typing import Any

import sqlalchemy as sa

from mapmill_common.schema.infer import NESTED
from mapmill_worker.connectors.sql.databases.base import (
    FETCH_ROWS,
    LONGEST_BOUND_LIST,
    NANOSECONDS,
    Database,
    Family,
    Rows,
    TableColumn,
    TableName,
    name_hash,
)
from mapmill_worker.formats.json_text import scalar_text

_CONNECT_SECONDS = 15
# SQLSTATEs for a lost connection, a deadlock, a lack of resources, a shutdown or timeout, and a lock.
_TRANSIENT_STATES = ("08", "40", "53", "57", "58", "55P03", "55006", "25P03")
# An error from connecting has no SQLSTATE, so a permanent one is told by its message.
_PERMANENT = re.compile(
    "authentication failed|no password supplied|does not exist|pg_hba.conf|permission denied for"
    "|not permitted to log in|invalid .* value|number of parameters"
)
_KEEPS = {
    **dict.fromkeys(("smallint", "integer", "bigint"), frozenset({"int"})),
    "numeric": frozenset({"int", "big int", "Decimal", "float"}),
    "double precision": frozenset({"float"}),
    "boolean": frozenset({"bool"}),
    "bytea": frozenset({"bytes"}),
    "date": frozenset({"date"}),
    "timestamp without time zone": frozenset({"datetime"}),
    "timestamp with time zone": frozenset({"zoned datetime"}),
    "interval": frozenset({"timedelta"}),
    "uuid": frozenset({"UUID"}),
    "json": NESTED,
    "jsonb": NESTED,
}
# Drivers load these types as plain Python values. Any other type is compared as text.
_LOADED = {*_KEEPS, "real", "time without time zone", "time with time zone", "bpchar"} - {"json", "jsonb"}
# Types whose spellings only the server can parse. At full precision, it loses only nanoseconds.
_READ_BY_SERVER = ("interval", "timestamp with time zone")
# An interval that is a number with no unit, or with a fraction of a microsecond.
_VAGUE_INTERVAL = re.compile(
    r"^\s*[-+]?[\d.]+\s*$|\.0*[1-9]\d*\s*(us|micro)|\.\d{3}0*[1-9]\d*\s*(ms|milli)", re.IGNORECASE
)
_TIMED = re.compile(r"date|time|interval|ts(tz)?multirange")
_RANGE = re.compile(r'\s*[\[(]"?([^,"]*)"?,"?([^,"]*)"?[\])]\s*')
# This query follows each column's type through domains and arrays, down to the type of a single value.
_COLUMNS = """
WITH RECURSIVE types AS (
    SELECT attnum, attname, format_type(atttypid, atttypmod) AS declared, atttypid AS id, false AS is_array
    FROM pg_attribute WHERE attrelid = to_regclass(:table) AND attnum > 0 AND NOT attisdropped
  UNION ALL
    SELECT attnum, attname, declared, CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END,
        is_array OR typtype <> 'd'
    FROM types JOIN pg_type ON oid = id WHERE typtype = 'd' OR typcategory = 'A' AND typelem <> 0
)
SELECT attname, declared, format_type(id, -1), CAST(typcategory AS text), is_array,
    format_type(rngsubtype, -1)
FROM types JOIN pg_type ON pg_type.oid = id LEFT JOIN pg_range ON rngtypid = id
WHERE NOT (typtype = 'd' OR typcategory = 'A' AND typelem <> 0) ORDER BY attnum
"""


@dataclass(frozen=True)
class _Column(TableColumn):
    base: str = ""
    """The type of a single value, without domains, lengths and precisions."""
    bound_type: str | None = None
    """For a range type, the type of its bounds."""


class Postgres(Database):
    NOT_CODE = rf"\b[eE]'(?:[^'\\]|\\.|'')*'|{Database.NOT_CODE}|(?P<tag>\$\w*\$).*?(?P=tag)"
    NATIVE = frozenset(
        {"str", "bytes", "bool", "int", "float", "Decimal", "date", "time", "datetime", "zoned datetime"}
    )
    INSERT_PARAMETERS = 500
    INSERT_VALUES = "OVERRIDING SYSTEM VALUE VALUES"  # As COPY does, for an identity column.

    def __init__(self, connection: sa.Connection) -> None:
        super().__init__(connection)
        self._copying: ExitStack | None = None
        self._helper: Postgres | None = None
        self._psycopg: Any = None
        if connection.dialect.driver == "psycopg":
            from mapmill_worker.connectors.sql.databases.postgres_rows import load_exactly

            self._psycopg = connection.connection.driver_connection
            load_exactly(self._psycopg)
            self.fetch_rows = FETCH_ROWS

    @classmethod
    def engine(cls, url: sa.URL, writing: bool, **options: Any) -> sa.Engine:
        if url.get_driver_name().startswith("psycopg"):
            # With UTF-8 it is the server that refuses a letter which its encoding lacks, and names it.
            defaults = {"connect_timeout": str(_CONNECT_SECONDS), "client_encoding": "utf8"}
            url = url.set(query={**defaults, **url.query})
        return super().engine(url, writing)

    @classmethod
    def is_transient(cls, error: BaseException) -> bool:
        if state := getattr(error, "sqlstate", None) or getattr(error, "pgcode", None):
            return bool(state.startswith(_TRANSIENT_STATES))
        return super().is_transient(error) and not _PERMANENT.search(str(error))

    def begin(self, writing: bool) -> None:
        self.run(f"SET TRANSACTION {'ISOLATION LEVEL READ COMMITTED' if writing else 'READ ONLY'}")
        # A server can be set to round floats on their way out, or to spell times as no driver reads them.
        settings = {"extra_float_digits": "3"}
        settings |= {"DateStyle": "ISO", "IntervalStyle": "postgres"} if writing else {}
        self.run(f"SELECT {', '.join(f'set_config({k!r}, {v!r}, true)' for k, v in settings.items())}")

    def claim(self, table: TableName, job_id: str) -> None:
        name = f"mapmill {name_hash(job_id + table.name):x}"
        self.run("SELECT set_config('application_name', :name, true)", name=name)
        self.run(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
            "WHERE application_name = :name AND usename = current_user AND xact_start < now()",
            name=name,
        )

    def lock(self, table: TableName) -> None:
        self.run("SELECT pg_advisory_xact_lock(:key)", key=name_hash(table.name))

    def written_out(self, operator: str, items: list[Any]) -> str | None:
        if not items:
            # An empty array takes its type from the other side, which an empty subquery does not.
            return "= ANY('{}')" if operator == "IN" else "<> ALL('{}')"
        if len(items) <= LONGEST_BOUND_LIST or not self._psycopg:
            return None
        from psycopg.sql import Literal

        def literal(item: Any) -> str:
            if isinstance(item, list):
                return f"({', '.join(map(literal, item))})"
            return Literal(item).as_string(self._psycopg)

        return f"{operator} {literal(items)}"

    def columns(self, table: TableName) -> list[TableColumn]:
        return [_column(*row) for row in self.run(_COLUMNS, table=self.quoted(*table))]

    def storable(self, value: Any) -> Any:
        return None if value is None else _text(value)

    def try_storing(
        self, table: TableName, column: TableColumn, values: Sequence[Any]
    ) -> Iterator[tuple[Any, Any]]:
        assert isinstance(column, _Column)
        brackets = "[]" if column.is_array else ""
        loaded = column.base if column.base in _LOADED else "numeric" if column.base == "money" else "text"
        meant = column.base if column.base in _READ_BY_SERVER else "text"
        # A time that keeps its spelling, such as infinity, may still be one that no reader can load.
        is_timed = bool(_TIMED.match(column.bound_type or column.base))
        is_changed = 'CAST(stored AS text) <> given COLLATE "C"'
        tried = self._free_connection().run(
            f"SELECT place, CAST(given AS {meant}{brackets}), CAST(stored AS {loaded}{brackets}), "
            f"{is_changed}, {'stored' if is_timed and loaded == 'text' else 'NULL'} FROM ("
            f"  SELECT place, given, CAST(given AS {column.type}) AS stored"
            "   FROM unnest(CAST(:texts AS text[])) WITH ORDINALITY AS texts (given, place)"
            f") tried WHERE {'true' if is_timed else is_changed}",
            texts=_text(list(map(_text, values))),
        )
        bounds: list[str] = []
        for place, given, stored, differs, _ in tried.all():
            if not differs:
                continue
            value = values[place - 1]
            if column.bound_type and not column.is_array and (found := _RANGE.fullmatch(given)):
                # The server may spell the same range with other bounds, as it does [1,6) for [1,5].
                bounds += filter(None, found.groups())
            elif type(value) is str and (meant == "text" or _is_unambiguous(value)):
                yield given, stored
            else:
                yield value, stored
        if bounds and (kind := column.bound_type):
            yield from self.try_storing(table, _Column(column.name, kind, column.family, base=kind), bounds)

    def _free_connection(self) -> "Postgres":
        """A connection for trials. COPY occupies the main one, and a COPY per batch checks keys too early."""
        if self._copying and not self._helper:
            self._helper = Postgres(self._copying.enter_context(self.connection.engine.connect()))
        if not self._helper:
            return self
        self._helper.connection.rollback()
        self._helper.begin(writing=True)
        return self._helper

    def insert(self, table: TableName, names: list[str], blocks: Iterable[Rows]) -> None:
        if not self._takes_copy(table):
            # A typed parameter could be converted otherwise than its text, which is what was tried.
            texts = ([tuple(map(self.storable, row)) for row in rows] for rows in blocks)
            super().insert(table, names, texts)
            return
        sql = f"COPY {self.quoted(*table)} ({', '.join(map(self.quoted, names))}) FROM STDIN"
        with ExitStack() as self._copying, self._psycopg.cursor() as cursor, cursor.copy(sql) as copy:
            for row in chain.from_iterable(blocks):
                copy.write_row(row)
        self._copying = self._helper = None

    def _takes_copy(self, table: TableName) -> bool:
        """COPY does not work on a view, nor on a table whose row-level security applies to this role."""
        sql = (
            "SELECT relkind <> 'v' AND NOT row_security_active(oid) FROM pg_class WHERE oid = to_regclass(:t)"
        )
        return bool(self._psycopg and self.run(sql, t=self.quoted(*table)).scalar_one())


def _column(name: str, declared: str, base: str, category: str, is_array: bool, bound: str | None) -> _Column:
    if category in "SE" or base == '"char"':
        family = Family.TEXT
    elif base in ("json", "jsonb"):
        family = Family.JSON
    elif category == "N":
        family = Family.NUMBER
    else:
        family = Family.OTHER if base in _LOADED else Family.NOTATION
    length: float = 0
    if plain_text := re.fullmatch(r"text|character varying(?:\((\d+)\))?", declared):
        length = int(plain_text[1]) if plain_text[1] else math.inf
    keeps = _KEEPS.get(declared, frozenset())
    is_integer = base in ("smallint", "integer", "bigint")
    return _Column(name, declared, family, keeps, length, is_array, is_integer, base=base, bound_type=bound)


def _is_unambiguous(text: str) -> bool:
    """Whether the server can read this time without dropping digits or guessing a unit."""
    return not NANOSECONDS.search(text) and not _VAGUE_INTERVAL.search(text)


def _text(value: Any) -> str:
    """A value in PostgreSQL's input syntax. For the kinds in NATIVE, the driver sends the same text."""
    if type(value) is str:
        return value
    if type(value) is list:
        return f"{{{','.join(map(_array_item, value))}}}"
    if type(value) is bool:
        return "t" if value else "f"
    if type(value) is bytes:
        return f"\\x{value.hex()}"
    if type(value) is timedelta:
        return f"{value.days} days {value.seconds:+}.{value.microseconds:06} seconds"
    return scalar_text(value) if type(value) in (int, Decimal) else str(value)


def _array_item(item: Any) -> str:
    if item is None:
        return "NULL"
    if type(item) is list:
        return _text(item)
    return '"' + _text(item).replace("\\", "\\\\").replace('"', '\\"') + '"'
