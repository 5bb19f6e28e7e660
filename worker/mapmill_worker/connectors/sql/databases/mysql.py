"""MariaDB and MySQL. They cannot roll back CREATE TABLE, which staging.py makes up for."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date, time, timedelta
from decimal import Decimal
from importlib.util import find_spec
from typing import Any
from uuid import UUID

import sqlalchemy as sa

from mapmill_common.errors import InputError, OutputError
from mapmill_common.schema.infer import INT64_DIGITS, Shape
from mapmill_common.schema.value_types import bad_column
from mapmill_worker.connectors.sql.databases.base import (
    FETCH_ROWS,
    PLACEHOLDER,
    Database,
    Family,
    Rows,
    TableColumn,
    TableName,
    Unloadable,
    name_hash,
)

_TIMEOUT_SECONDS = 7 * 24 * 3600
_DECIMAL_DIGITS, _DECIMAL_SCALE = 65, 30
# The drivers call nearly every error operational, even a failed CHECK, so errors are told by number.
_TRANSIENT_ERRORS = frozenset(
    {
        *(0, 1152, 1158, 1159, 1160, 1161, 2002, 2003, 2005, 2006, 2013, 2055, 4031),  # No connection
        *(1047, 1053, 1317, 1927, 1969, 3024),  # Stopped
        *(1180, 1205, 1213, 1412, 1684, 3058),  # A lock or a conflict
        *(1021, 1037, 1040, 1041, 1135, 1203, 1226),  # A lack of resources
    }
)
_TYPES = {
    "bytes": "LONGBLOB",
    "bool": "BOOLEAN",
    "int": "BIGINT",
    "float": "DOUBLE",
    "date": "DATE",
    "time": "TIME(6)",
    "datetime": "DATETIME(6)",
    "timedelta": "TIME(6)",
    "UUID": "VARCHAR(36)",
    "zoned datetime": "VARCHAR(40)",  # No type holds a zone, and TIMESTAMP ends in 2038.
    "JSON": "JSON",
}
_KEEPS = {
    r"(tiny|small|medium|big)?int\b.*": {"int", "bool"},
    "double": {"float"},
    "date": {"date"},
    r"datetime\(6\)": {"datetime"},
    r"\w*blob|varbinary.*": {"bytes"},
}
# A result that passes one of these limits is cut, with only a warning of this number.
_CUTTING_LIMITS = {1260: "group_concat_max_len", 1301: "max_allowed_packet", 1931: "max_recursive_iterations"}
# The protocol's numbers for TIMESTAMP, DATE, DATETIME and NEWDATE.
_DATE_TYPES = (7, 10, 12, 14)
_IN_TABLE = "table_schema = COALESCE(:schema, DATABASE()) AND table_name = :name"


class MySql(Database):
    NOT_CODE = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`[^`]*`|(?:--\s|#)[^\n]*|/\*.*?\*/"""
    NATIVE = frozenset({"str", "bytes", "bool", "int"})
    HOLDS_NUL = True
    IGNORES_COLUMN_CASE = True
    ROLLS_BACK_CREATE = False
    SORTABLE_DATETIMES = True
    fetch_rows = FETCH_ROWS

    @classmethod
    def engine(cls, url: sa.URL, writing: bool, **options: Any) -> sa.Engine:
        if "+" not in url.drivername and (find_spec("pymysql") or not find_spec("MySQLdb")):
            url = url.set(drivername=f"{url.drivername}+pymysql")
        url = url.set(query={"charset": "utf8mb4", **url.query})
        if url.get_driver_name() == "pymysql" and max(url.password or " ") > "\xff":
            # PyMySQL would fail to encode the password as Latin-1, and quote a part of it.
            options["connect_args"] = {"password": str(url.password).encode()}
        return super().engine(url, writing, **options)

    @classmethod
    def is_transient(cls, error: BaseException) -> bool:
        return next(iter(error.args), None) in _TRANSIENT_ERRORS

    def begin(self, writing: bool) -> None:
        if writing:
            # Whatever the server's defaults, it must not truncate a value, take 0 or '' for NULL, or
            # choose another engine. SQLAlchemy has already seen how names are quoted.
            self.run(
                "SET SESSION sql_mode = CONCAT("
                "'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION', "
                "IF(FIND_IN_SET('ANSI_QUOTES', @@sql_mode), ',ANSI_QUOTES', ''))"
            )
        else:
            # The server hangs up on a reader that pauses for a minute, as one does for slow functions.
            self.run(f"SET SESSION net_write_timeout = {_TIMEOUT_SECONDS}")
            self.run("SET SESSION TRANSACTION READ ONLY")
        self.run(f"SET SESSION sql_select_limit = {2**64 - 1}")

    def claim(self, table: TableName, job_id: str) -> None:
        name = f"mapmill job {name_hash(job_id + table.name):x}"
        seconds = 0
        while not self.run("SELECT GET_LOCK(:name, :seconds)", name=name, seconds=seconds).scalar():
            holder, mine = self.run("SELECT IS_USED_LOCK(:name), CONNECTION_ID()", name=name).one()
            if holder and holder < mine:
                self._kill(holder)
            seconds = 1

    def _kill(self, connection_id: int) -> None:
        try:
            self.run(f"KILL CONNECTION {connection_id}")
        except sa.exc.DBAPIError as error:
            if not error.orig or error.orig.args[0] != 1094:  # The connection has already ended.
                raise

    def lock(self, table: TableName) -> None:
        """The lock lasts until the connection ends, through any commits."""
        sql = f"SELECT GET_LOCK(:name, {_TIMEOUT_SECONDS})"
        while not self.run(sql, name=self._lock_name(table)).scalar():
            pass

    def unlock(self, table: TableName) -> None:
        self.run("SELECT RELEASE_LOCK(:name)", name=self._lock_name(table))

    def _lock_name(self, table: TableName) -> str:
        schema = table.schema or self.connection.dialect.default_schema_name
        return f"mapmill table {name_hash(f'{schema}.{table.name}'.lower()):x}"

    def parameter(self, value: Any) -> Any:
        if isinstance(value, timedelta):
            minutes, rest = divmod(abs(value), timedelta(minutes=1))
            sign = "-" if value < timedelta() else ""
            return f"{sign}{minutes // 60}:{minutes % 60:02}:{rest.seconds:02}.{rest.microseconds:06}"
        if type(value) in (int, float, Decimal):
            # The driver has no spelling for NaN, and would write out every digit of 1E+999999.
            number = Decimal(value)
            fits = number.is_finite() and (type(value) is float or abs(number.adjusted()) < _DECIMAL_DIGITS)
            return value if fits else self.text(value)
        return self.text(value) if isinstance(value, date | time | UUID) else value

    @contextmanager
    def reading(self, result: sa.CursorResult[Any]) -> Iterator[None]:
        try:
            yield
        except BaseException:
            # The driver would fetch all the rows that are left, and has no public way to be told not to.
            if stream := getattr(result.cursor, "_result", None):
                stream.unbuffered_active = stream.has_next = False
                self.connection.invalidate()
            raise
        finally:
            result.close()
        for _, number, message in self.run("SHOW WARNINGS").all():
            if limit := _CUTTING_LIMITS.get(number):
                raise InputError(
                    f"the server cut the query's result short ({message}); raise its {limit}, or ask for less"
                )

    def check_loaded(self, column: Sequence[Any], values: Sequence[Any]) -> None:
        # The driver gives the text of a date that it cannot load.
        if column[1] in _DATE_TYPES and str in map(type, values):
            text = next(value for value in values if type(value) is str)
            raise Unloadable(column[0], f"{text!r} is not a day of the calendar")

    def check_rolls_back(self, table: TableName) -> None:
        sql = (
            "SELECT engine, transactions FROM information_schema.tables "
            f"JOIN information_schema.engines USING (engine) WHERE {_IN_TABLE}"
        )
        for engine, transactions in self.run(sql, **table._asdict()).all():
            if transactions != "YES":
                raise OutputError(
                    f"the table {table.name!r} uses the {engine} engine, which cannot undo half a write; "
                    f"run ALTER TABLE {self.quoted(*table)} ENGINE = InnoDB"
                )
        sql = f"SELECT view_definition FROM information_schema.views WHERE {_IN_TABLE}"
        for definition in self.run(sql, **table._asdict()).scalars().all():
            for names in set(re.findall(r"`((?:[^`]|``)+)`\.`((?:[^`]|``)+)`", definition)) - {table}:
                self.check_rolls_back(TableName(*(name.replace("``", "`") for name in names)))

    def name_problem(self, name: str) -> str | None:
        return "it holds a NUL, or is over 64 letters long" if "\0" in name or len(name) > 64 else None

    def new_type(self, kind: str | None, shape: Shape) -> str:
        if kind == "Decimal":
            # The largest scale there is room for, since a later write may need more than this one.
            room = _DECIMAL_DIGITS - max(shape.digits, INT64_DIGITS)
            scale = min(room, _DECIMAL_SCALE if "Decimal" in shape.kinds else 0)
            if shape.scale <= scale:
                return f"DECIMAL({_DECIMAL_DIGITS}, {scale})"
        return _TYPES.get(kind or "", "LONGTEXT")

    def create(self, table: TableName, columns: list[str], placeholder: bool = False) -> None:
        # With the usual collations, where={"name": "a"} would delete the rows of "A" and "a " too.
        is_mariadb = getattr(self.connection.dialect, "is_mariadb", False)
        collation = "utf8mb4_nopad_bin" if is_mariadb else "utf8mb4_0900_bin"
        self.run(
            f"CREATE TABLE {self.quoted(*table)} ({', '.join(columns)}) ENGINE = InnoDB "
            f"CHARACTER SET utf8mb4 COLLATE {collation} COMMENT '{PLACEHOLDER if placeholder else ''}'"
        )

    def is_placeholder(self, table: TableName) -> bool:
        sql = f"SELECT table_comment FROM information_schema.tables WHERE {_IN_TABLE}"
        return bool(self.run(sql, **table._asdict()).scalar() == PLACEHOLDER)

    def columns(self, table: TableName) -> list[TableColumn]:
        sql = (
            "SELECT column_name, column_type, character_set_name, character_octet_length, is_nullable "
            f"FROM information_schema.columns WHERE {_IN_TABLE} ORDER BY ordinal_position"
        )
        return [_column(*row) for row in self.run(sql, **table._asdict())]

    def equals(self, column: TableColumn, parameter: str) -> str:
        if column.type.startswith("float"):  # Compared as a double, 0.1 would not be found.
            return f"{self.quoted(column.name)} = CAST(:{parameter} AS FLOAT)"
        return super().equals(column, parameter)

    def try_storing(
        self, table: TableName, column: TableColumn, values: Sequence[Any]
    ) -> Iterator[tuple[Any, Any]]:
        # Unlike any other table, a temporary one is made without ending the transaction.
        return self._try_in_temporary_table(table.schema, table, column, values, "ENGINE = InnoDB")

    def insert(self, table: TableName, names: list[str], blocks: Iterable[Rows]) -> None:
        for rows in blocks:
            try:
                super().insert(table, names, [rows])
            except sa.exc.DBAPIError as error:
                if error.orig and self.is_transient(error.orig):
                    self._check_sizes(names, rows)
                raise

    def _check_sizes(self, names: list[str], rows: Rows) -> None:
        """The server hangs up on a row that is too large, which looks like a transient fault."""
        largest = max(rows, key=lambda row: sum(map(_size, row)))
        with self.connection.engine.connect() as fresh:
            limit = fresh.exec_driver_sql("SELECT @@max_allowed_packet").scalar_one()
        if (size := sum(map(_size, largest))) > limit:
            name = names[largest.index(max(largest, key=_size))]
            raise bad_column(
                name, f"makes a row of {size:,} bytes, but the server's max_allowed_packet is {limit:,}"
            ) from None


def _size(value: Any) -> int:
    """About how many bytes the value takes in a statement."""
    if isinstance(value, str):
        return len(value.encode()) + sum(map(value.count, "\0\\\n\r\x1a\"'")) + 32
    return 32 + (2 * len(value) if isinstance(value, bytes) else 0)


def _column(name: str, declared: str, charset: str | None, octets: int | None, nullable: str) -> TableColumn:
    if charset:
        family = Family.TEXT
    elif declared == "json":
        family = Family.JSON
    else:
        is_number = re.match(r"(tiny|small|medium|big)?int\b|decimal|float|double|bit|year", declared)
        family = Family.NUMBER if is_number else Family.OTHER
    keeps = frozenset(kind for key in _KEEPS if re.fullmatch(key, declared) for kind in _KEEPS[key])
    plain_text = charset == "utf8mb4" and re.match(r"varchar|\w*text", declared)
    return TableColumn(
        name,
        declared,
        family,
        keeps,
        keeps_text=(octets or 0) // 4 if plain_text else 0,
        is_integer="int" in keeps,
        fills_null=nullable == "NO" and declared.startswith("timestamp"),
    )
