"""Sources whose records are rows: CSV, JSON, Parquet and SQL."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from mapmill import sql
from mapmill.arguments import flag, text_encoding, whole_number
from mapmill.dataset import Dataset
from mapmill.paths.expansion import PathsLike
from mapmill.planning.nodes import ConnectorRead, Plan
from mapmill.sources import file_dataset
from mapmill_common.errors import UsageError
from mapmill_common.proto.formats_pb2 import CsvFormat, FileFormat, JsonFormat, JsonlFormat, ParquetFormat

_CSV_TYPES = (str, int, float, bool, Decimal, date, datetime)


def read_csv(
    paths: PathsLike,
    delimiter: str | None = None,
    quote: str | None = '"',
    header: bool = True,
    skip_rows: int = 0,
    columns: Sequence[str] | Sequence[int] | None = None,
    types: Mapping[str, type] | Mapping[int, type] | None = None,
    encoding: str = "utf-8",
    *,
    escape: str | None = None,
) -> Dataset[str, Any]:
    """Pairs of `(path, row)`. A row is a dict, or a list with `header=False`.

    `delimiter` is found in each file unless it is given, and `quote=None` turns quoting off. `skip_rows`
    passes over lines above the header. `columns` selects. Fields stay text unless `types` names another
    type for them, and then an empty one is None. With `header=False`, both take positions from 0.
    `escape` is the character that stands before a quote within a field, such as Spark's backslash.
    """
    for argument, mark in ("delimiter", delimiter), ("quote", quote), ("escape", escape):
        if mark is not None and (not isinstance(mark, str) or len(mark) != 1 or mark in "\r\n\0"):
            raise UsageError(f"{argument}= must be None or one character that is no line end, not {mark!r}")
    if delimiter is not None and delimiter == quote:
        raise UsageError("delimiter= and quote= must differ")
    if escape is not None and (quote is None or escape == delimiter):
        raise UsageError("escape= needs a quote=, and must differ from delimiter=")
    header = flag("header", header, "to pass over lines above the header, use skip_rows=")
    csv = CsvFormat(
        delimiter=delimiter,
        quote=quote,
        escape=None if escape == quote else escape,  # Doubled quotes are always read.
        no_header=not header,
        skip_rows=whole_number("skip_rows", skip_rows, least=0),
        columns=_selection(columns, header),
        types=_type_names({} if types is None else types, header),
    )
    return file_dataset(paths, FileFormat(csv=csv, encoding=text_encoding(encoding)))


def read_jsonl(paths: PathsLike, encoding: str = "utf-8") -> Dataset[str, Any]:
    """Pairs of `(path, record)`, one for each line that is not blank."""
    return file_dataset(paths, FileFormat(jsonl=JsonlFormat(), encoding=text_encoding(encoding)))


def read_json(paths: PathsLike, *, encoding: str = "utf-8") -> Dataset[str, Any]:
    """Pairs of `(path, item)` for each item of a file's top-level array, or else for its one value."""
    return file_dataset(paths, FileFormat(json=JsonFormat(), encoding=text_encoding(encoding)))


def read_parquet(paths: PathsLike, columns: Sequence[str] | None = None) -> Dataset[str, dict[str, Any]]:
    """Pairs of `(path, record)`. `columns` selects, and each `name=value` folder adds a column of text."""
    return file_dataset(paths, FileFormat(parquet=ParquetFormat(columns=_selection(columns, named=True))))


def read_sql(
    url: str, query: str, params: Mapping[str, Any] | None = None, split_on: str | None = None
) -> Dataset[None, dict[str, Any]]:
    """Pairs of `(None, row)` from a query, which the workers run on the database at a SQLAlchemy URL.

    `:name` in the query is bound from `params`. With `split_on`, ranges of that column are read in parallel.
    """
    spec = sql.source(url, query, params, split_on)
    return Dataset(Plan(ConnectorRead(spec, "read_sql", sql.local_only_reason(spec.url)), plain_records=True))


def _selection(columns: Iterable[object] | None, named: bool) -> list[str]:
    if columns is None:
        return []
    if isinstance(columns, Mapping | set | frozenset):
        raise UsageError(
            f"columns= must be a list, in the order that you want, not a {type(columns).__name__}"
        )
    if isinstance(columns, str | bytes) or not isinstance(columns, Iterable):
        raise UsageError(f"columns= must be a list, as in columns=[{columns!r}]")
    names = [_column_name(column, named, "columns") for column in columns]
    if not names or len(set(names)) < len(names):
        raise UsageError("columns= must name at least one column, and each only once")
    return names


def _type_names(types: Mapping[Any, type], named: bool) -> dict[str, str]:
    if not isinstance(types, Mapping):
        raise UsageError('types= must be a dict, as in types={"cents": int}')
    for column, kind in types.items():
        if kind not in _CSV_TYPES:
            known = ", ".join(known.__name__ for known in _CSV_TYPES)
            raise UsageError(
                f"types= has {kind!r} for {column!r}, but takes only {known}; convert others in map_values"
            )
    return {_column_name(column, named, "types"): kind.__name__ for column, kind in types.items()}


def _column_name(column: object, named: bool, argument: str) -> str:
    if named and not isinstance(column, str):
        raise UsageError(f"{argument}= takes the names of columns, not {column!r}")
    if not named and (type(column) is not int or column < 0):
        raise UsageError(f"with header=False, {argument}= takes positions from 0, not {column!r}")
    return str(column)
