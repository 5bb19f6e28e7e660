"""SQLite. A writer holds the whole file, so it needs no locks of ours."""

import math
import os
import re
import sqlite3
from collections.abc import Iterator, Sequence
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any
from urllib.parse import quote
from uuid import UUID

import sqlalchemy as sa

from mapmill_common.database_urls import sqlite_path
from mapmill_common.errors import InputError
from mapmill_common.schema.infer import NESTED, Shape
from mapmill_worker.connectors.sql.databases.base import (
    FETCH_ROWS,
    LONGEST_BOUND_LIST,
    Database,
    Family,
    TableColumn,
    TableName,
)

LOCK_SECONDS = 30
# In a column of any other type, SQLite turns text that looks like a number into a float.
_NEEDS_TEXT = ("Decimal", "timedelta", "UUID", "JSON")
_MAY_BE_NUMBER = re.compile(r"\s*[-+]?[\d.]+(?:[eE][-+]?\d*)?\s*(?:\0|\Z)")
_SPELT = (date, time, timedelta, Decimal, UUID)
_NEVER_NUMBERS = NESTED | {"bytes", "date", "time", "datetime", "zoned datetime", "timedelta", "UUID"}


class Sqlite(Database):
    NOT_CODE = Database.NOT_CODE + r"|\[[^\]]*\]"
    NATIVE = frozenset({"str", "bytes", "bool", "int", "float"})
    HOLDS_NUL = True
    IGNORES_COLUMN_CASE = True
    fetch_rows = FETCH_ROWS
    HAS_SCHEMAS = False
    SORTABLE_DATETIMES = True
    INSERT_PARAMETERS = 200

    @classmethod
    def engine(cls, url: sa.URL, writing: bool, **options: Any) -> sa.Engine:
        path = sqlite_path(url) or ""
        if not writing and not os.path.exists(path):
            raise InputError(f"there is no SQLite database at {path}")
        address = f"file://{quote(os.fsencode(os.path.abspath(path)))}?mode={'rwc' if writing else 'rw'}"
        timeout = float(str(url.query.get("timeout", LOCK_SECONDS)))
        return super().engine(
            url,
            writing,
            creator=lambda: sqlite3.connect(address, timeout=timeout, uri=True, isolation_level=None),
        )

    @classmethod
    def is_transient(cls, error: BaseException) -> bool:
        return getattr(error, "sqlite_errorname", "").startswith(("SQLITE_BUSY", "SQLITE_LOCKED"))

    def begin(self, writing: bool) -> None:
        # Left to itself, the driver would not count CREATE TABLE as part of the transaction.
        self.run("BEGIN IMMEDIATE" if writing else "PRAGMA query_only = ON")

    def parameter(self, value: Any) -> Any:
        if isinstance(value, _SPELT) or (type(value) is int and not -(2**63) <= value < 2**63):
            return self.text(value)
        return value

    def written_out(self, operator: str, items: list[Any]) -> str | None:
        if 0 < len(items) <= LONGEST_BOUND_LIST:
            return None
        literals = [_literal(self.parameter(item)) for item in items]
        return f"{operator} ({', '.join(literals)})" if all(literals) else None

    def new_type(self, kind: str | None, shape: Shape) -> str:
        return "TEXT" if kind in _NEEDS_TEXT else super().new_type(kind, shape)

    def columns(self, table: TableName) -> list[TableColumn]:
        found = self.run("SELECT name, type FROM pragma_table_xinfo(:table)", table=table.name)
        return [_column(name, declared) for name, declared in found]

    def try_storing(
        self, table: TableName, column: TableColumn, values: Sequence[Any]
    ) -> Iterator[tuple[Any, Any]]:
        # SQLite changes text only to make a number of it.
        doubtful = [value for value in values if type(value) is not str or _MAY_BE_NUMBER.match(value)]
        return self._try_in_temporary_table("temp", table, column, doubtful) if doubtful else iter(())


def _column(name: str, declared: str) -> TableColumn:
    """Follows the rules for affinity in https://sqlite.org/datatype3.html, in their order."""

    def has(words: str) -> bool:
        return bool(re.search(words, declared, re.IGNORECASE))

    numbers = _NEVER_NUMBERS | {"bool", "int", "float"}
    if has("INT"):
        return TableColumn(name, declared, Family.NUMBER, numbers, is_integer=True)
    if has("CHAR|CLOB|TEXT"):
        return TableColumn(name, declared, Family.TEXT, frozenset({"bytes"}), keeps_text=math.inf)
    if has("BLOB|^$"):
        return TableColumn(name, declared or "BLOB", Family.OTHER, numbers | {"str"})
    if has("REAL|FLOA|DOUB"):
        return TableColumn(name, declared, Family.NUMBER, numbers - {"int"})
    # Any other name makes a column of numbers too, even STRING, though its maker may not have meant one.
    return TableColumn(name, declared, Family.NUMBER if has("NUM|DEC|MONEY") else Family.OTHER, numbers)


def _literal(value: Any) -> str:
    """The value as an SQL literal, or "" if it has no exact one."""
    if value is None:
        return "NULL"
    if isinstance(value, bytes):
        return f"X'{value.hex()}'"
    if isinstance(value, str) and "\0" not in value:
        # SQLAlchemy would take %(name)s for a parameter.
        return "'{}'".format(value.replace("'", "''").replace("%(", "%' || '("))
    return str(int(value)) if isinstance(value, int) else ""
