"""Ranges of one column that divide a query's rows exactly, and are about even however its values are spread.

The bounds are values that the database itself put in order, and both ends are open. That is not enough,
since a database may sort otherwise than it compares, as MariaDB does with an ENUM. So the database is asked
whether each row falls in exactly one range. If not, the query is read as one range.
"""

import re
from contextlib import suppress
from itertools import pairwise
from typing import Any, NamedTuple

from mapmill_common.errors import InputError
from mapmill_common.proto.formats_pb2 import SourceSpec
from mapmill_worker.connectors.sql.connection import transaction
from mapmill_worker.connectors.sql.queries import Query

# Each range runs the query again, so there are few.
_MIN_RANGES, _MAX_RANGES, _RANGE_ROWS = 8, 64, 250_000
# Integers that span little more than their count are taken for row numbers, which are evenly spread.
_DENSE_SPAN = 1.25
# SQL with which each run of a query may give other rows. An ORDER BY does not help where it has ties.
_NONDETERMINISTIC = re.compile(
    r"(?<![.:\w])(?:(?:LIMIT|OFFSET|TOP)\s*[\d:(]|FETCH\s+(?:FIRST|NEXT)\b|TABLESAMPLE\b|DISTINCT\s+ON\b"
    r"|(?:RAND|RANDOM|RANDOMBLOB|NEWID|UUID|UUIDV\d|GEN_RANDOM_UUID)\s*\(|ROW_NUMBER\s*\(\s*\)\s*OVER\s*\(\s*\))"
    r"|@\w+\s*:=",
    re.IGNORECASE,
)
_CLOCK = re.compile(
    r"\b(?:NOW|AGE(?=\s*\()|SYSDATE|CUR(?:DATE|TIME)|GETDATE|LOCALTIME(?:STAMP)?"
    r"|(?:CURRENT|UTC)_(?:DATE|TIME|TIMESTAMP)|(?:CLOCK|STATEMENT|TRANSACTION)_TIMESTAMP)\b"
    r"|\b(?:UNIX_TIMESTAMP|UNIXEPOCH|JULIANDAY)\s*\(\s*\)",
    re.IGNORECASE,
)


class Range(NamedTuple):
    """From `low` up to but without `high`, where None is open. The first range has the NULLs too."""

    low: Any
    high: Any

    def condition(self, column: str, low: str, high: str) -> str:
        """SQL for a range with at least one bound. `low` and `high` name the bounds' parameters."""
        if self.low is None:
            return f"{column} < :{high} OR {column} IS NULL"
        return f"{column} >= :{low}" + ("" if self.high is None else f" AND {column} < :{high}")


def query_ranges(message: SourceSpec) -> list[Range]:
    return _between(_bounds(message) if message.split_on else [])


def _between(bounds: list[Any]) -> list[Range]:
    return [Range(low, high) for low, high in pairwise([None, *bounds, None])]


def _bounds(message: SourceSpec) -> list[Any]:
    count = 0
    try:
        with transaction(message.url, writing=False) as database:
            query = Query(database, message)
            column = query.split_column
            # SQLite is slow at numbering rows, and unlike others has a least and a greatest of every type.
            is_sqlite = database.connection.dialect.name == "sqlite"
            ends = f"MIN({column}), MAX({column})" if is_sqlite else "NULL, NULL"
            found: Any = query.execute(f"SELECT COUNT({column}), {ends} FROM {query.subquery}").one()
            count, least, most = found
            code = re.sub(database.NOT_CODE, " ", query.whole, flags=re.DOTALL)
            is_unstable = _NONDETERMINISTIC.search(code) or _may_follow_clock(query.whole, message.split_on)
            if not count or is_unstable:
                return []
            ranges = min(max(count // _RANGE_ROWS, _MIN_RANGES), _MAX_RANGES)
            if type(least) is type(most) is int and count <= most - least + 1 <= count * _DENSE_SPAN:
                return list(range(least, most + 1, -(-(most - least + 1) // ranges)))[1:]
            bounds = _every_nth(query, -(-count // ranges))
            # Numbers compare everywhere as they do in Python, which saves a pass over the rows.
            only_numbers = not is_sqlite or type(most) is int
            is_sure = (
                only_numbers and all(type(bound) is int for bound in bounds) and bounds == sorted(bounds)
            )
            if _divides_exactly(query, bounds, is_sure):
                return bounds
            with suppress(TypeError):
                if _divides_exactly(query, bounds := sorted(bounds)):
                    return bounds
    except InputError:
        # A query that could be counted is sound. Its column has values that cannot be sorted or be bounds.
        if not count:
            raise
    return []


def _may_follow_clock(sql: str, column: str) -> bool:
    """Whether the query reads the clock and computes the column, whose rows could move between ranges.

    A stored column is still split, since many queries read the clock only to choose or to stamp their rows.
    """
    name = rf"[\"`\[]?(?<!\w){re.escape(column)}(?!\w)[\"`\]]?"
    alias = rf"(?:\bAS|[)']|\b(?!(?:SELECT|DISTINCT|BY)\b)\w+)\s*{name}\s*(?:,|\bFROM\b)"
    # PostgreSQL names a column that has no alias after its function.
    return bool(_CLOCK.search(sql) and re.search(rf"{alias}|{name}\(", sql, re.IGNORECASE))


def _every_nth(query: Query, step: int) -> list[Any]:
    column = query.split_column
    numbered = (
        f"SELECT {column} AS bound, ROW_NUMBER() OVER (ORDER BY {column}) - 1 AS place "
        f"FROM {query.subquery} WHERE {column} IS NOT NULL"
    )
    sql = f"SELECT bound FROM ({numbered}) numbered WHERE place > 0 AND place % {step} = 0 ORDER BY place"
    bounds = query.execute(sql).scalars().all()
    return [bound for previous, bound in pairwise([None, *bounds]) if bound not in (previous, None)]


def _divides_exactly(query: Query, bounds: list[Any], is_sure: bool = False) -> bool:
    """Whether each row is in one range. With `is_sure`, only check that the database takes the bounds."""
    if not bounds:
        return True
    conditions = [
        span.condition(query.split_column, f"mapmill_{at - 1}", f"mapmill_{at}")
        for at, span in enumerate(_between(bounds))
    ]
    matches = " + ".join(f"CASE WHEN {condition} THEN 1 ELSE 0 END" for condition in conditions)
    misplaced = query.execute(
        f"SELECT COUNT(*) FROM {query.subquery} WHERE {matches} <> 1{' AND 1 = 0' if is_sure else ''}",
        streamed=False,
        **{f"mapmill_{at}": bound for at, bound in enumerate(bounds)},
    )
    return not misplaced.scalar_one()
