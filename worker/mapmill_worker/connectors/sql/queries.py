"""A user's query with its parameters, whole or as a subquery."""

import re
from typing import Any

import sqlalchemy as sa

from mapmill_common.errors import InputError
from mapmill_common.proto.formats_pb2 import SourceSpec
from mapmill_common.values.scalars import from_message
from mapmill_worker.connectors.sql.databases.base import Database

_LAST_SEMICOLON = re.compile(r";\s*((--|#)[^\n']*\s*)*\Z")
# PostgreSQL's users write = ANY and <> ALL, which for a list mean the same as IN and NOT IN.
_IN = r"(?P<negated>\bNOT\s+IN|(?:<>|!=)\s*ALL)|\bIN|(?<![<>!])=\s*ANY"
_IN_LIST = rf"(?:{_IN})\s*(?P<open>\(\s*)?:(?P<name>\w+)(?(open)\s*\))"


class Query:
    def __init__(self, database: Database, query: SourceSpec) -> None:
        self.database = database
        self._params = {name: from_message(value) for name, value in query.params.items()}
        self.whole = database.replace_code(_IN_LIST, self._in_list, query.query)
        self.subquery = f"({_LAST_SEMICOLON.sub('', self.whole)}\n) query"
        # Unqualified, SQLite would take a misspelt name for a piece of text.
        self.split_column = f"query.{database.quoted(query.split_on)}"

    def execute(self, sql: str, streamed: bool = False, **bounds: Any) -> sa.CursorResult[Any]:
        """Run SQL that contains the query, with the query's parameters and the given bounds."""
        clause = self.database.statement(sql)
        given = self._params | bounds
        wanted = clause.compile().params.keys()
        if missing := wanted - given.keys():
            raise InputError(f"the query has :{min(missing)}, but params= has no {min(missing)!r}")
        lists: list[sa.BindParameter[Any]] = [
            sa.bindparam(name, expanding=True) for name in wanted if self._is_list(name)
        ]
        return self.database.connection.execute(
            clause.bindparams(*lists),
            {name: self._parameter(given[name]) for name in wanted},
            execution_options={"stream_results": streamed},
        )

    def _is_list(self, name: str) -> bool:
        return isinstance(self._params.get(name), list)

    def _parameter(self, value: Any) -> Any:
        return (
            list(map(self._parameter, value)) if isinstance(value, list) else self.database.parameter(value)
        )

    def _in_list(self, found: re.Match[str]) -> str:
        if not self._is_list(name := found["name"]):
            return found[0]
        operator = "NOT IN" if found["negated"] else "IN"
        return " " + (self.database.written_out(operator, self._params[name]) or f"{operator} :{name}")
