"""The rows of a query, streamed, in the ranges that `sql_ranges` chose."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from operator import itemgetter
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from mapmill_common.errors import InputError
from mapmill_common.proto.formats_pb2 import SourceSpec
from mapmill_common.records.batch import BATCH_BYTES, BATCH_ROWS, Batch, Column
from mapmill_common.records.columns import native_column, to_python
from mapmill_worker.formats.sql_connection import transaction
from mapmill_worker.formats.sql_queries import Query
from mapmill_worker.formats.sql_ranges import Range

_FIRST_FETCH_ROWS = 64
_ROWS_TO_A_SAMPLE = 64


def query_rows(message: SourceSpec, ranges: Iterable[Batch]) -> Iterator[Batch]:
    for batch in ranges:
        for low, high in to_python(batch.values):
            with transaction(message.url, writing=False) as database:
                query = Query(database, message)
                sql = query.whole
                if low is not None or high is not None:
                    condition = Range(low, high).condition(query.split_column, "mapmill_low", "mapmill_high")
                    sql = f"SELECT * FROM {query.subquery} WHERE {condition}"
                result = query.execute(sql, streamed=True, mapmill_low=low, mapmill_high=high)
                with database.reading(result):
                    yield from _batches(result, database.FETCH_ROWS)


def _batches(result: sa.CursorResult[Any], most_rows: int) -> Iterator[Batch]:
    names = list(map(str, result.keys()))
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"the query gives {count} columns named {name!r}; rename them with AS")
    rows: list[Any] = []
    held, size, fetched = 0, _FIRST_FETCH_ROWS, result.fetchmany(_FIRST_FETCH_ROWS)
    while fetched:
        rows += fetched
        sample = fetched[::-_ROWS_TO_A_SAMPLE]
        row_bytes = sum([_rough_size(value) for row in sample for value in row]) // len(sample) or 1
        held += row_bytes * len(fetched)
        size = max(1, min(size * 8, most_rows, BATCH_BYTES // row_bytes))
        if held + size * row_bytes > BATCH_BYTES or len(rows) + size > BATCH_ROWS:
            yield Batch([None] * len(rows), _records(names, rows))
            rows, held = [], 0
        # The first fetch took what SQLAlchemy had read ahead. Its row objects cost more than the query.
        fetched = result.cursor.fetchmany(size) if result.cursor else []
    if rows:
        yield Batch([None] * len(rows), _records(names, rows))


def _records(names: list[str], rows: Sequence[Sequence[Any]]) -> Column:
    columns = [native_column(list(map(itemgetter(at), rows))) for at in range(len(names))]
    if all(column is not None for column in columns):
        return pa.StructArray.from_arrays(columns, names)
    return [dict(zip(names, row, strict=True)) for row in rows]


def _rough_size(value: Any) -> int:
    if isinstance(value, dict | list):
        value = str(value)
    return 32 + (len(value) if isinstance(value, str | bytes) else 0)
