"""The rows of a query, streamed, in the ranges that ranges.py chose."""

import pickle
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from types import NoneType
from typing import Any
from uuid import UUID

import pyarrow as pa
import sqlalchemy as sa

from mapmill_common.connectors import Source
from mapmill_common.encoding.batch import BATCH_BYTES, Batch
from mapmill_common.encoding.columns import native_column
from mapmill_common.errors import InputError
from mapmill_worker.connectors.sql.connection import transaction
from mapmill_worker.connectors.sql.databases.base import Database
from mapmill_worker.connectors.sql.queries import Query
from mapmill_worker.connectors.sql.ranges import Range, query_ranges

_LARGEST_BATCH_BYTES = BATCH_BYTES * 3 // 2
_VALUE_BYTES = 32
_SMALL = {NoneType, bool, int, float, Decimal, date, time, datetime, timedelta, UUID}
_STRINGS = {NoneType, str, bytes, memoryview}


class SqlSource(Source):
    def splits(self) -> list[Range]:
        return query_ranges(self.spec)

    def read(self, split: Range) -> Iterator[Batch]:
        low, high = split
        with transaction(self.spec.url, writing=False) as database:
            query = Query(database, self.spec)
            sql = query.whole
            if low is not None or high is not None:
                condition = split.condition(query.split_column, "mapmill_low", "mapmill_high")
                sql = f"SELECT * FROM {query.subquery} WHERE {condition}"
            result = query.execute(sql, streamed=True, mapmill_low=low, mapmill_high=high)
            with database.reading(result):
                yield from _batches(database, result)


def _batches(database: Database, result: sa.CursorResult[Any]) -> Iterator[Batch]:
    if not result.returns_rows:
        raise InputError("the query gives no columns; write a SELECT that names some")
    names = list(map(str, result.keys()))
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"the query gives {count} columns named {name!r}; rename them with AS")
    cursor = result.cursor
    described = cursor.description
    held, asked, left = _Rows(names), 1, 1
    # This takes the row that SQLAlchemy has read ahead. The rest bypass its row objects, which are slow.
    fetched: Sequence[Sequence[Any]] = result.fetchmany(1)
    while fetched:
        row_bytes = held.add(fetched) // len(fetched)
        fitting, left = max(1, BATCH_BYTES // row_bytes), left - len(fetched)
        if left > 0:
            # A pause before the server has sent the rows that it was asked for counts towards its timeout.
            is_full = held.size > _LARGEST_BATCH_BYTES
        else:
            cursor.arraysize = left = asked = min(asked * 8, fitting)
            is_full = held.size + asked * row_bytes > BATCH_BYTES
        if is_full:
            yield held.batch(database, described)
            held = _Rows(names)
        fetched = cursor.fetchmany(min(left, fitting, database.fetch_rows))
    if held.size:
        yield held.batch(database, described)


class _Rows:
    """The rows of one batch, by column. Every value counts towards `size`."""

    def __init__(self, names: list[str]) -> None:
        self.size = 0
        self._names = names
        self._columns: list[list[Any]] = [[] for _ in names]
        self._kinds: list[set[type]] = [set() for _ in names]

    def add(self, rows: Sequence[Sequence[Any]]) -> int:
        """Returns about how many bytes the rows take."""
        size = _VALUE_BYTES * len(rows) * len(self._names)
        for column, kinds, values in zip(self._columns, self._kinds, zip(*rows, strict=True), strict=True):
            column += values
            kinds.update(map(type, values))
            if not kinds <= _SMALL:
                present = filter(None, values) if NoneType in kinds else values
                size += sum(map(len, present)) if kinds <= _STRINGS else _size_of_any(values)
        self.size += size
        return size

    def batch(self, database: Database, described: Sequence[Sequence[Any]]) -> Batch:
        for description, values in zip(described, self._columns, strict=True):
            database.check_loaded(description, values)
        columns = [
            native_column(values, next(iter(kinds)) if len(kinds) == 1 else None)
            for values, kinds in zip(self._columns, self._kinds, strict=True)
        ]
        if all(column is not None for column in columns):
            records = pa.StructArray.from_arrays(columns, self._names)
        else:
            records = [dict(zip(self._names, row, strict=True)) for row in zip(*self._columns, strict=True)]
        return Batch(pa.nulls(len(records)), records)


def _size_of_any(values: Sequence[Any]) -> int:
    try:
        return len(pickle.dumps(values))
    except (TypeError, pickle.PicklingError):  # Some drivers have objects of their own.
        return len(repr(values))
