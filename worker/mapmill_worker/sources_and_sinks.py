"""The table of all that a job can read and write. Each entry is imported at its first use.

A file format is cut into splits and published by the master, so it only reads a range or writes a part. A
connector does all of that itself, behind the interface in `mapmill_common.connectors`.
"""

from functools import cache
from pkgutil import resolve_name
from typing import Any

from mapmill_common.errors import UsageError

SOURCES = {
    "text": "formats.text.reader:TextReader",
    "whole": "formats.text.reader:WholeFileReader",
    "csv": "formats.csv.reader:CsvReader",
    "json": "formats.json.array_reader:JsonReader",
    "jsonl": "formats.json.lines_reader:JsonlReader",
    "parquet": "formats.parquet.reader:ParquetReader",
    "sql": "connectors.sql.source:SqlSource",
}
SINKS = {
    "text": "formats.text.writer:TextWriter",
    "raw_lines": "formats.text.writer:RawLinesWriter",
    "csv": "formats.csv.writer:CsvWriter",
    "jsonl": "formats.json.lines_writer:JsonlWriter",
    "parquet": "formats.parquet.writer:ParquetWriter",
    "sql": "connectors.sql.sink:SqlSink",
}
_built_in = cache(lambda path: resolve_name(f"mapmill_worker.{path}"))


def class_in(table: dict[str, str], name: str) -> Any:
    """A name with a colon is the import path of a class from outside, which may differ between jobs."""
    if name not in table and ":" not in name:
        raise UsageError(f"this worker knows no source or sink {name!r}")
    return _built_in(table[name]) if name in table else resolve_name(name)
