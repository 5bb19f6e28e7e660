"""An open connection to any database, using only standard SQL and what SQLAlchemy knows."""

import hashlib
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import Enum, auto
from functools import cache
from itertools import chain
from typing import Any, ClassVar, NamedTuple

import sqlalchemy as sa
from sqlalchemy.types import TypeEngine

from mapmill_common.encoding.batch import BATCH_ROWS
from mapmill_common.errors import InputError
from mapmill_common.schema.infer import Shape
from mapmill_worker.formats.json_text import scalar_text

Rows = list[tuple[Any, ...]]

LONGEST_BOUND_LIST = 1000
"""A statement takes a limited number of parameters, and a query may hold several lists."""
FETCH_ROWS = 64
"""How many rows are fetched before their size is known. Fewer would slow every query down."""
PLACEHOLDER = "mapmill_had_no_rows"
"""Marks a table that was made with no rows to tell its columns."""
NANOSECONDS = re.compile(r"[.,]\d{6}0*[1-9]")
"""Finds nanoseconds in the text of a time. Databases and Python both drop them silently."""
_CASTS_AT_ONCE = 200
_TYPES: dict[str | None, TypeEngine[Any]] = {
    "bytes": sa.LargeBinary(),
    "bool": sa.Boolean(),
    "int": sa.BigInteger(),
    "float": sa.Double(),
    "Decimal": sa.Numeric(),
    "date": sa.Date(),
    "time": sa.Time(),
    "datetime": sa.DateTime(),
    "zoned datetime": sa.DateTime(timezone=True),
    "timedelta": sa.Interval(),
    "UUID": sa.Uuid(),
    "JSON": sa.JSON(),
}


class Unloadable(InputError):
    """The database holds a value that has no equal in Python."""

    def __init__(self, column: str, reason: str) -> None:
        super().__init__(
            f"column {column!r} holds a value that cannot be read exactly: {reason}; "
            "in the query, cast it to text or replace such values"
        )
        self.reason = reason


class TableName(NamedTuple):
    schema: str | None
    name: str


class Family(Enum):
    """What a column is for, which decides the form in which it is given a value."""

    TEXT = auto()
    NUMBER = auto()
    JSON = auto()
    NOTATION = auto()
    """A type with its own text notation, such as a point or an address."""
    OTHER = auto()


@dataclass(frozen=True)
class TableColumn:
    name: str
    type: str
    """The declared type, as the database spells it."""
    family: Family
    keeps: frozenset[str] = frozenset()
    """The kinds, as in `Shape`, that the column stores exactly or refuses. For speed, they get no trial."""
    keeps_text: float = 0
    """The length up to which the column stores text exactly."""
    is_array: bool = False
    is_integer: bool = False
    fills_null: bool = False
    """Whether the column would store the current time in place of None."""


class Database:
    NOT_CODE = r"""'[^']*'|"[^"]*"|`[^`]*`|--[^\n]*|/\*.*?\*/"""
    """A pattern for string literals, quoted names and comments."""
    NATIVE: ClassVar[frozenset[str]] = frozenset()
    """Kinds that `storable` leaves as they are."""
    HOLDS_NUL = False
    IGNORES_COLUMN_CASE = False
    HAS_SCHEMAS = True
    ROLLS_BACK_CREATE = True
    SORTABLE_DATETIMES = False
    """Whether a datetime as text is spelt as SQL spells it, and in UTC so that it sorts."""
    INSERT_PARAMETERS = 0
    """How many values one INSERT takes, where many rows to a statement are faster than one."""
    INSERT_VALUES = "VALUES"
    fetch_rows: int = BATCH_ROWS
    """The most rows to ask the driver for at once. Drivers that need no round trip for it get few."""

    def __init__(self, connection: sa.Connection) -> None:
        self.connection = connection

    # Connecting

    @classmethod
    def engine(cls, url: sa.URL, writing: bool, **options: Any) -> sa.Engine:
        return sa.create_engine(url, poolclass=sa.NullPool, hide_parameters=True, **options)

    @classmethod
    def is_transient(cls, error: BaseException) -> bool:
        """Whether another attempt could get past this error of the driver's."""
        return any(kind.__name__ == "OperationalError" for kind in type(error).__mro__)

    def begin(self, writing: bool) -> None:
        """Start the transaction."""

    def claim(self, table: TableName, job_id: str) -> None:
        """End the job's earlier attempts, which could keep their locks for hours on a frozen worker."""

    def lock(self, table: TableName) -> None:
        """Wait for other jobs that write to the table, and keep them out."""

    def unlock(self, table: TableName) -> None:
        """Release the lock on a new table, in a database where others see it before the commit."""

    # Statements

    def run(self, sql: str, **params: Any) -> Any:
        return self.connection.execute(self.statement(sql), params)

    def statement(self, sql: str) -> sa.TextClause:
        """The SQL, with `:name` as a parameter only outside string literals, quoted names and comments."""
        # SQLAlchemy would not see a parameter that is followed by a cast.
        pattern = rf"{self.NOT_CODE}|(?P<cast>(?<!:):\w+(?=::))"
        return sa.text(
            re.sub(
                pattern,
                lambda found: f"{found[0]} " if found["cast"] else found[0].replace(":", "\\:"),
                sql,
                flags=re.DOTALL,
            )
        )

    def replace_code(self, pattern: str, replacement: Callable[[re.Match[str]], str], sql: str) -> str:
        """Like `re.sub`, but not in string literals, quoted names and comments."""
        return re.sub(
            rf"{self.NOT_CODE}|(?P<code>{pattern})",
            lambda found: replacement(found) if found["code"] else found[0],
            sql,
            flags=re.DOTALL | re.IGNORECASE,
        )

    def quoted(self, *names: str | None) -> str:
        """A name for `statement`, with its qualifiers."""
        preparer = self.connection.dialect.identifier_preparer
        start, end = preparer.initial_quote, preparer.final_quote
        return ".".join(start + name.replace(end, end * 2) + end for name in names if name is not None)

    def parameter(self, value: Any) -> Any:
        """What the driver is given for a value in a query."""
        return value

    def written_out(self, operator: str, items: list[Any]) -> str | None:
        """`IN` or `NOT IN` with the items as literals, or None where they can be parameters."""
        return None

    def reading(self, result: sa.CursorResult[Any]) -> AbstractContextManager[object]:
        """A context that closes a streamed result, however much of it was read."""
        return closing(result)

    def check_loaded(self, column: Sequence[Any], values: Sequence[Any]) -> None:
        """Raise if the driver loaded a value inexactly. `column` is from a cursor's description."""

    # Tables

    def has_table(self, table: TableName) -> bool:
        return sa.inspect(self.connection).has_table(table.name, table.schema)

    def check_rolls_back(self, table: TableName) -> None:
        """Refuse a table that would keep half of a failed write."""

    def name_problem(self, name: str) -> str | None:
        limit = self.connection.dialect.max_identifier_length
        if "\0" in name or len(name.encode(errors="replace")) > limit:
            return f"it holds a NUL, or is over {limit} bytes long"
        return None

    def new_type(self, kind: str | None, shape: Shape) -> str:
        return _TYPES.get(kind, sa.Text()).compile(self.connection.dialect)

    def create(self, table: TableName, columns: list[str], placeholder: bool = False) -> None:
        mark = f", CONSTRAINT {PLACEHOLDER} CHECK (1 = 1)" if placeholder else ""
        self.run(f"CREATE TABLE {self.quoted(*table)} ({', '.join(columns)}{mark})")

    def is_placeholder(self, table: TableName) -> bool:
        checks = sa.inspect(self.connection).get_check_constraints(table.name, table.schema)
        return any(check["name"] == PLACEHOLDER for check in checks)

    def columns(self, table: TableName) -> list[TableColumn]:
        found = sa.inspect(self.connection).get_columns(table.name, table.schema)
        return [self._column(column["name"], column["type"]) for column in found]

    def _column(self, name: str, kind: TypeEngine[Any]) -> TableColumn:
        if isinstance(kind, sa.types.NullType):
            return TableColumn(name, "unknown to SQLAlchemy", Family.OTHER)
        declared = kind.compile(self.connection.dialect).partition(" COLLATE ")[0]
        if isinstance(kind, sa.String):
            return TableColumn(name, declared, Family.TEXT, keeps_text=kind.length or math.inf)
        if isinstance(kind, sa.Integer):
            return TableColumn(name, declared, Family.NUMBER, frozenset({"int"}), is_integer=True)
        if isinstance(kind, sa.Numeric | sa.Float):
            return TableColumn(name, declared, Family.NUMBER)
        return TableColumn(name, declared, Family.JSON if isinstance(kind, sa.JSON) else Family.OTHER)

    def equals(self, column: TableColumn, parameter: str) -> str:
        return f"{self.quoted(column.name)} = :{parameter}"

    # Values

    def text(self, value: Any) -> str:
        """How a value is spelt in a column of text."""
        if self.SORTABLE_DATETIMES and isinstance(value, datetime):
            return (value if value.utcoffset() is None else value.astimezone(UTC)).isoformat(" ")
        return scalar_text(value)

    def storable(self, value: Any) -> Any:
        """What the driver is given for a value in a row."""
        return self.parameter(value)

    def try_storing(
        self, table: TableName, column: TableColumn, values: Sequence[Any]
    ) -> Iterator[tuple[Any, Any]]:
        """Pairs of a value and what the column would make of it. Equal pairs may be left out."""
        for at in range(0, len(values), _CASTS_AT_ONCE):
            some = {f"value_{n}": self.storable(v) for n, v in enumerate(values[at : at + _CASTS_AT_ONCE])}
            casts = sa.select(sa.text(", ".join(f"CAST(:{name} AS {column.type})" for name in some)))
            yield from zip(
                values[at : at + len(some)], self.connection.execute(casts, some).one(), strict=True
            )

    def _try_in_temporary_table(
        self,
        schema: str | None,
        table: TableName,
        column: TableColumn,
        values: Sequence[Any],
        options: str = "",
    ) -> Iterator[tuple[Any, Any]]:
        """`try_storing` for a database whose CAST converts otherwise than its columns do."""
        trial = TableName(schema, f"_mapmill_trial_{name_hash(column.name):x}")
        name, trial_name = self.quoted(column.name), self.quoted(*trial)
        self.run(
            f"CREATE TEMPORARY TABLE IF NOT EXISTS {trial_name} {options} "
            f"AS SELECT 0 AS mapmill_place, {name} FROM {self.quoted(*table)} LIMIT 0"
        )
        given = [value if type(value) is str else self.storable(value) for value in values]
        self.insert(trial, ["mapmill_place", column.name], [list(enumerate(given))])
        with self.run(f"SELECT {name} FROM {trial_name} ORDER BY mapmill_place") as result:
            [described] = result.cursor.description
            stored = [value for (value,) in result.cursor.fetchall()]
        self.run(f"DELETE FROM {trial_name}")
        self.check_loaded(described, stored)
        return (
            (value, result)
            for value, text, result in zip(values, given, stored, strict=True)
            if type(text) is not str or text != str(result)
        )

    def insert(self, table: TableName, names: list[str], blocks: Iterable[Rows]) -> None:
        start = f"INSERT INTO {self.quoted(*table)} ({', '.join(map(self.quoted, names))})"
        width = len(names)

        @cache
        def inserter(count: int) -> Callable[[Rows], object]:
            """Inserts `count` rows per statement, straight through the driver: several times as fast."""
            places = [f"value_{at}" for at in range(count * width)]
            values = ", ".join(
                f"(:{', :'.join(places[at : at + width])})" for at in range(0, len(places), width)
            )
            compiled = self.statement(f"{start} {self.INSERT_VALUES} {values}").compile(self.connection)
            return lambda rows: self.connection.exec_driver_sql(
                compiled.string,
                rows if compiled.positional else [dict(zip(places, row, strict=True)) for row in rows],
            )

        most = max(1, self.INSERT_PARAMETERS // width)
        for rows in blocks:
            full = len(rows) - len(rows) % most if most > 1 else 0
            if full:
                inserter(most)(
                    [tuple(chain.from_iterable(rows[at : at + most])) for at in range(0, full, most)]
                )
            if full < len(rows):
                inserter(1)(rows[full:])


def name_hash(name: str) -> int:
    """A 56-bit hash of a name, for where a database wants a number or a short name."""
    return int.from_bytes(hashlib.sha256(f"mapmill {name}".encode()).digest()[:7])
