"""Databases, as a source and as a sink."""

from mapmill_worker.connectors.sql.ranges import query_ranges
from mapmill_worker.connectors.sql.sink import write_table
from mapmill_worker.connectors.sql.source import query_rows

__all__ = ["query_ranges", "query_rows", "write_table"]
