"""Databases as the client sees them: arguments are checked here, and the workers do the rest."""

import os
from collections.abc import Mapping
from typing import Any

from mapmill.arguments import one_of
from mapmill_common.database_urls import parse_url, sqlite_path
from mapmill_common.errors import UsageError
from mapmill_common.proto.formats_pb2 import SinkSpec, SourceSpec, SqlValue
from mapmill_common.values.scalars import to_message

_IF_EXISTS = {"fail": SinkSpec.FAIL, "append": SinkSpec.APPEND, "replace": SinkSpec.REPLACE}


def source(url: str, query: str, params: Mapping[str, Any] | None, split_on: str | None) -> SourceSpec:
    if not isinstance(query, str) or not query.strip():
        raise UsageError('query must be SQL text, as in "SELECT * FROM sales"')
    if split_on is not None and not (isinstance(split_on, str) and split_on):
        raise UsageError(f"split_on= must be the name of one column, not {split_on!r}")
    return SourceSpec(url=_for_workers(url), query=query, params=_values(params, "params"), split_on=split_on)


def sink(url: str, table: str, if_exists: str, where: Mapping[str, Any] | None) -> SinkSpec:
    if not isinstance(table, str) or not all(table.split(".", 1)):
        raise UsageError(f'table must be "name" or "schema.name", not {table!r}')
    one_of("if_exists", if_exists, _IF_EXISTS)
    conditions = _values(where, "where")
    if where is not None and if_exists != "replace":
        raise UsageError('where= says which rows to replace, so it needs if_exists="replace"')
    if where is not None and not where:
        raise UsageError("where= is empty; leave it out to replace all rows")
    if any(value.type == "list" for value in conditions.values()):
        raise UsageError("where= takes one value for each column, not a list")
    return SinkSpec(url=_for_workers(url), table=table, if_exists=_IF_EXISTS[if_exists], where=conditions)


def local_only_reason(url: str) -> str:
    if not (path := sqlite_path(parse_url(url))):
        return ""
    return (
        f"the SQLite file {path} is on this machine, where the cluster's workers cannot open it. "
        "Use a database server, such as postgresql://user:password@host/name, or run in mm.local()"
    )


def _for_workers(url: str) -> str:
    parsed = parse_url(url)
    if path := sqlite_path(parsed):
        parsed = parsed.set(database=os.path.abspath(path))
    return parsed.render_as_string(hide_password=False)


def _values(values: Mapping[str, Any] | None, argument: str) -> dict[str, SqlValue]:
    if values is None:
        return {}
    if not isinstance(values, Mapping) or not all(isinstance(name, str) for name in values):
        raise UsageError(f'{argument}= must be a dict by name, as in {argument}={{"day": day}}')
    return {name: to_message(value, f"{argument}[{name!r}]") for name, value in values.items()}
