"""The exactness check: a value is written only if its column would store it unchanged.

Databases round numbers, cut text and drop time zones silently, and no list of types says when. So each batch
of a column goes through these steps:

1. The values are converted to what should come back: text in a text column, JSON for containers.
2. If the column is known to keep their kinds (`TableColumn.keeps`), they are accepted.
3. Otherwise each new distinct value gets a trial: the database casts it, or stores it in a temporary table.
4. equality.py compares each result with the value. One difference fails the write, which is rolled back.
"""

import math
import reprlib
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

import sqlalchemy as sa

from mapmill_common.encoding.batch import Column
from mapmill_common.encoding.columns import to_python
from mapmill_common.errors import OutputError
from mapmill_common.schema.infer import NESTED, Shape
from mapmill_common.schema.value_types import CONTAINERS, bad_column, classify, items_of
from mapmill_common.values.arithmetic import fixed_arithmetic
from mapmill_worker.connectors.sql.databases.base import Database, Family, TableColumn, TableName, Unloadable
from mapmill_worker.connectors.sql.equality import same
from mapmill_worker.formats.json_text import with_json_texts

_brief = reprlib.Repr()
_brief.maxstring = _brief.maxother = _brief.maxlong = 100
_MOST_DIMENSIONS = 6
_REMEMBERED = 10_000
_HASHABLE = {"str", "int", "float", "date", "time", "datetime", "UUID"}


class ColumnWriter:
    """Converts and checks the values of one column. `shape` describes all that the job writes to it."""

    def __init__(self, database: Database, table: TableName, column: TableColumn, shape: Shape) -> None:
        self._database, self._table, self._column, self._shape = database, table, column, shape
        self._proven: set[Any] = set()

    def stored_values(self, column: Column) -> list[Any]:
        """The values to give the driver, once each is known to be stored exactly."""
        try:
            values, kinds = self._expected(column)
            if self._column.fills_null and None in values:
                raise bad_column(self._column.name, "cannot be NULL, but a row has no value for it")
            if not self._is_kept(values, kinds):
                self._try(values)
            if kinds <= {str} or self._shape.kinds <= self._database.NATIVE:
                return values
            return list(map(self._database.storable, values))
        except (ValueError, OverflowError) as error:
            problem = f"holds a value that a database cannot hold exactly: {error}"
            raise bad_column(self._column.name, problem) from None

    def _expected(self, column: Column, depth: int = 0) -> tuple[list[Any], frozenset[type]]:
        """The values as they should come back, such as text from a column of text, and their types."""
        name, family = self._column.name, self._column.family
        column, kinds = classify(column, name)
        values = to_python(column)
        nested = CONTAINERS
        if self._column.is_array and kinds & {list, tuple} and depth < _MOST_DIMENSIONS:
            lists = [value for value in values if type(value) in (list, tuple)]
            items = iter(self._expected(items_of(lists), depth + 1)[0])
            values = [[next(items) for _ in v] if type(v) in (list, tuple) else v for v in values]
            nested = frozenset({dict})
        as_json = kinds & (nested | {bool} if family is Family.JSON else nested)
        if as_json:
            values = with_json_texts(values, as_json, name)
            kinds = kinds - as_json | {str}
        if bytes in kinds and family is Family.TEXT and "bytes" not in self._column.keeps:
            # A server would store the bytes' hexadecimal spelling, or read them as text.
            raise self._inexact(next(value for value in values if type(value) is bytes))
        if str in kinds:
            self._check_text(values if kinds == {str} else [value for value in values if type(value) is str])
        if family is Family.TEXT and (others := kinds - {str, bytes, list, tuple}):
            text = self._database.text
            values = [v if v is None or type(v) in (str, bytes, list) else text(v) for v in values]
            kinds = kinds - others | {str}
        elif family is Family.NUMBER and kinds & {bool, float, Decimal} and not self._keeps_all():
            values = list(map(_whole if self._column.is_integer else _bool_as_int, values))
        return values, kinds

    def _check_text(self, texts: list[str | None]) -> None:
        try:
            data = "".join(filter(None, texts)).encode()
        except UnicodeEncodeError:
            problem = "holds text with a lone surrogate, which a database cannot hold"
            raise bad_column(self._column.name, problem) from None
        if not self._database.HOLDS_NUL and b"\0" in data:
            problem = "holds text with a NUL character, which this database cannot hold"
            raise bad_column(self._column.name, problem)

    def _keeps_all(self) -> bool:
        return self._shape.kinds <= self._column.keeps and not self._shape.nanoseconds

    def _is_kept(self, values: list[Any], kinds: frozenset[type]) -> bool:
        if kinds == {str} and (longest := self._column.keeps_text):
            return longest == math.inf or max(map(len, filter(None, values)), default=0) <= longest
        if not self._keeps_all():
            return False
        # Some columns lack NaN and infinity, and another zone can take a moment out of Python's years.
        if float in kinds:
            floats = values if kinds == {float} else [value for value in values if type(value) is float]
            if not math.isfinite(sum(filter(None, floats))):
                return False
        if "zoned datetime" in self._shape.kinds:
            return all(1 < value.year < 9999 for value in values if isinstance(value, datetime))
        return True

    def _try(self, values: list[Any]) -> None:
        # Equal values of two kinds, such as 1 and True, may be stored differently, and some have no hash.
        by_value = len(self._shape.kinds) == 1 and self._shape.kinds <= _HASHABLE
        distinct = dict(zip(values if by_value else map(repr, values), values, strict=True))
        untried = [value for key, value in distinct.items() if value is not None and key not in self._proven]
        if not untried:
            return
        with fixed_arithmetic():
            try:
                pairs = list(self._database.try_storing(self._table, self._column, untried))
            except sa.exc.DBAPIError as error:
                if not error.orig or self._database.is_transient(error.orig):
                    raise
                problem = f"has the type {self._column.type}, and trying its values failed: {error.orig}"
                raise bad_column(self._column.name, problem) from None
            except Unloadable as error:
                problem = f"has the type {self._column.type}, and could not be read back: {error.reason}"
                raise bad_column(self._column.name, problem) from None
            for written, stored in pairs:
                if not self._same(written, stored):
                    raise self._inexact(written, f" and would store {_shown(stored)}")
        if len(self._proven) < _REMEMBERED:
            self._proven.update(key for key in distinct if type(key) is not str or len(key) < 100)

    def _same(self, written: Any, stored: Any) -> bool:
        if type(stored) is str and stored == self._database.storable(written):
            return True
        if self._column.is_integer and type(written) is int and type(stored) is float:
            return False  # SQLite stores an integer past 64 bits as a float.
        if self._shape.kinds & NESTED and isinstance(stored, date | time | timedelta):
            return False  # A server may pass over the brackets, and read [1] as one second.
        return same(written, stored, self._column.family)

    def _inexact(self, value: Any, detail: str = "") -> OutputError:
        return bad_column(
            self._column.name,
            f"has the type {self._column.type}, which cannot hold {_shown(value)} exactly{detail}; "
            "round or convert it first",
        )


def _shown(value: Any) -> str:
    # Python refuses to print an integer of some thousands of digits.
    return _brief.repr(Decimal(value) if type(value) is int and value.bit_length() > 1000 else value)


def _bool_as_int(value: Any) -> Any:
    return int(value) if type(value) is bool else value


def _whole(value: Any) -> Any:
    """A whole float or Decimal as an int, since a column of integers takes 2 but not the text 2.0."""
    if type(value) in (float, Decimal):
        number = Decimal(value)
        if number.is_finite() and number.adjusted() < 20 and int(value) == value:
            return int(value)
    return _bool_as_int(value)
