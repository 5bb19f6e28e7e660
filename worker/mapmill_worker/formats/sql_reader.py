"""The rows of a query, streamed, and in ranges of one column where that was asked for.

The ranges lie between values that the database itself put in order, and both ends are open. So they cover
each row exactly once whatever the column's type, and are about even however its values are spread.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from operator import itemgetter
from typing import Any, NamedTuple

import pyarrow as pa
import sqlalchemy as sa

from mapmill_common.errors import InputError
from mapmill_common.proto.formats_pb2 import SqlQuery
from mapmill_common.records.batch import BATCH_BYTES, BATCH_ROWS, Batch, Column
from mapmill_common.records.columns import native_column, to_python
from mapmill_common.scalars import from_message
from mapmill_worker.formats.sql_connection import quoted, statement, transaction
from mapmill_worker.formats.sql_values import for_sqlite

# Each range runs the query again, so there are few.
_MIN_RANGES, _MAX_RANGES, _RANGE_ROWS = 8, 64, 250_000
_FIRST_FETCH_ROWS = 64
# Integers that span little more than their count are taken for row numbers, which are evenly spread.
_DENSE_SPAN = 1.25
_LAST_SEMICOLON = re.compile(r";\s*(--[^\n']*\s*)*\Z")


class Range(NamedTuple):
    """From `low` up to but without `high`, where None is open. The first range has the NULLs too."""

    low: Any
    high: Any


def query_ranges(query: SqlQuery) -> Iterator[Batch]:
    bounds = [None, *(_bounds(query) if query.split_on else ()), None]
    ranges = [Range(low, high) for low, high in pairwise(bounds)]
    yield Batch([None] * len(ranges), ranges)


def query_rows(query: SqlQuery, ranges: Iterable[Batch]) -> Iterator[Batch]:
    for batch in ranges:
        for low, high in to_python(batch.values):
            with transaction(query.url, writing=False) as connection:
                sql = _range_query(connection, query, Range(low, high))
                streaming = connection.execution_options(stream_results=True)
                with _execute(streaming, query, sql, mapmill_low=low, mapmill_high=high) as result:
                    yield from _batches(result)


def _bounds(query: SqlQuery) -> list[Any]:
    with transaction(query.url, writing=False) as connection:
        column, rows = _split_column(connection, query)
        # SQLite is slow at numbering rows, and unlike others has a least and a greatest of every type.
        ends = f"MIN({column}), MAX({column})" if connection.dialect.name == "sqlite" else "NULL, NULL"
        found: Any = _execute(connection, query, f"SELECT COUNT({column}), {ends} FROM {rows}").one()
        count, least, most = found
        if not count:
            return []
        ranges = min(max(count // _RANGE_ROWS, _MIN_RANGES), _MAX_RANGES)
        if type(least) is type(most) is int and count <= most - least + 1 <= count * _DENSE_SPAN:
            return list(range(least, most + 1, -(-(most - least + 1) // ranges)))[1:]
        step = -(-count // ranges)
        numbered = (
            f"SELECT {column} AS bound, ROW_NUMBER() OVER (ORDER BY {column}) - 1 AS place "
            f"FROM {rows} WHERE {column} IS NOT NULL"
        )
        sql = f"SELECT bound FROM ({numbered}) numbered WHERE place > 0 AND place % {step} = 0 ORDER BY place"
        bounds = _execute(connection, query, sql).scalars().all()
    return [bound for previous, bound in pairwise([None, *bounds]) if bound != previous]


def _split_column(connection: sa.Connection, query: SqlQuery) -> tuple[str, str]:
    # Unqualified, SQLite would take a misspelt name for a piece of text.
    return f"query.{quoted(connection, query.split_on)}", f"({_LAST_SEMICOLON.sub('', query.query)}\n) query"


def _range_query(connection: sa.Connection, query: SqlQuery, span: Range) -> str:
    if span.low is None and span.high is None:
        return query.query
    column, rows = _split_column(connection, query)
    if span.low is None:
        return f"SELECT * FROM {rows} WHERE {column} < :mapmill_high OR {column} IS NULL"
    below = "" if span.high is None else f" AND {column} < :mapmill_high"
    return f"SELECT * FROM {rows} WHERE {column} >= :mapmill_low{below}"


def _execute(connection: sa.Connection, query: SqlQuery, sql: str, **bounds: Any) -> sa.CursorResult[Any]:
    clause = statement(sql)
    params = {name: from_message(value) for name, value in query.params.items()}
    wanted = clause.compile().params.keys()
    if missing := wanted - params.keys() - bounds.keys():
        raise InputError(f"the query has :{min(missing)}, but params= has no {min(missing)!r}")
    lists = [name for name in wanted if isinstance(params.get(name), list)]
    if connection.dialect.name == "sqlite":
        params = {
            name: list(map(for_sqlite, value)) if isinstance(value, list) else for_sqlite(value)
            for name, value in params.items()
        }
    return connection.execute(
        clause.bindparams(*(sa.bindparam(name, expanding=True) for name in lists)), params | bounds
    )


def _batches(result: sa.CursorResult[Any]) -> Iterator[Batch]:
    names = list(map(str, result.keys()))
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"the query gives {count} columns named {name!r}; rename them with AS")
    size, rows = _FIRST_FETCH_ROWS, result.fetchmany(_FIRST_FETCH_ROWS)
    while rows:
        yield Batch([None] * len(rows), _records(names, rows))
        sample = rows[:: -(-len(rows) // _FIRST_FETCH_ROWS)]
        row_bytes = sum(_rough_size(value) for row in sample for value in row) // len(sample)
        size = max(1, min(size * 8, BATCH_ROWS, BATCH_BYTES // max(row_bytes, 1)))
        # The first fetch took what SQLAlchemy had read ahead. Its row objects cost more than the query.
        rows = result.cursor.fetchmany(size) if result.cursor else []


def _records(names: list[str], rows: Sequence[Sequence[Any]]) -> Column:
    columns = [native_column(list(map(itemgetter(at), rows))) for at in range(len(names))]
    if all(column is not None for column in columns):
        return pa.StructArray.from_arrays(columns, names)
    return [dict(zip(names, row, strict=True)) for row in rows]


def _rough_size(value: Any) -> int:
    if isinstance(value, dict | list):
        value = str(value)
    return 32 + (len(value) if isinstance(value, str | bytes) else 0)
