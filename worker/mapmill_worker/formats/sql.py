"""Databases, as a source and as a sink."""

from mapmill_worker.formats.sql_ranges import query_ranges
from mapmill_worker.formats.sql_reader import query_rows
from mapmill_worker.formats.sql_writer import write_table

__all__ = ["query_ranges", "query_rows", "write_table"]
