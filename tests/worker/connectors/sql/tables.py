"""Writing and reading a database as a task does."""

from mapmill_common.encoding.columns import encode, to_python
from mapmill_common.proto.formats_pb2 import SinkSpec, SourceSpec
from mapmill_common.values.scalars import to_message
from mapmill_worker.connectors.sql.sink import SqlSink
from mapmill_worker.connectors.sql.source import SqlSource
from mapmill_worker.task.outputs import sink_schema
from tests.worker.formats.files import batches_of, summaries_of


def write(database, rows, job="job", table="t", if_exists="FAIL", where=None, through=iter, size=1):
    conditions = {name: to_message(value, name) for name, value in (where or {}).items()}
    target = SinkSpec(url=database.url, table=table, omit_keys=True, if_exists=if_exists, where=conditions)
    batches = batches_of([(None, row) for row in rows], size=size)
    SqlSink(target).write(through(batches), sink_schema(target, summaries_of(batches, target)), job)


def by_range(url, sql, split_on="", **params):
    values = {name: to_message(value, name) for name, value in params.items()}
    source = SqlSource(SourceSpec(url=url, query=sql, split_on=split_on, params=values))
    splits = to_python(encode(source.splits()))
    return [[row for batch in source.read(split) for row in to_python(batch.values)] for split in splits]


def batches_of_query(url, sql):
    source = SqlSource(SourceSpec(url=url, query=sql))
    for split in source.splits():
        yield from source.read(split)


def rows(*arguments, **params):
    return [row for some in by_range(*arguments, **params) for row in some]
