"""Writing and reading a database as a task does."""

from mapmill_common.encoding.columns import encode, to_python
from mapmill_common.proto.formats_pb2 import SinkSpec, SourceSpec
from mapmill_common.values.scalars import to_message
from mapmill_worker.formats.sql import query_ranges, query_rows, write_table
from tests.worker.formats.files import batches_of, summaries_of


def write(database, rows, job="job", table="t", if_exists="FAIL", where=None, through=iter, size=1):
    conditions = {name: to_message(value, name) for name, value in (where or {}).items()}
    target = SinkSpec(url=database.url, table=table, omit_keys=True, if_exists=if_exists, where=conditions)
    batches = batches_of([(None, row) for row in rows], size=size)
    write_table(through(batches), target, summaries_of(batches, target), job)


def by_range(url, sql, split_on="", **params):
    values = {name: to_message(value, name) for name, value in params.items()}
    query = SourceSpec(url=url, query=sql, split_on=split_on, params=values)
    [ranges] = query_ranges(query)
    ranges.values = encode(ranges.values)
    return [
        [row for batch in query_rows(query, [ranges.cut(at, at + 1)]) for row in to_python(batch.values)]
        for at in range(len(ranges))
    ]


def rows(*arguments, **params):
    return [row for some in by_range(*arguments, **params) for row in some]
