"""CSV files, always whole: only a reader that has come from the start knows whether it is inside quotes."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from mapmill_common.encoding.batch import BATCH_ROWS, Column
from mapmill_worker.formats.csv.arrow_parser import ArrowParser
from mapmill_worker.formats.csv.columns import CsvColumns
from mapmill_worker.formats.csv.delimiter import ADVICE, SAMPLE_BYTES, detect_delimiter
from mapmill_worker.formats.csv.field_types import conversion_problem, converter
from mapmill_worker.formats.csv.row_parser import Row, RowParser
from mapmill_worker.formats.file_range import FileSource
from mapmill_worker.formats.lines import count_line_ends, line_blocks
from mapmill_worker.formats.not_text import ending_of
from mapmill_worker.formats.readers import Reader

_DECLARATION = re.compile(rb'("?)(?i:sep)=([^\w"\r\n\x80-\xff])\1[,;\t]*(?:\r\n?|\n)')
"""A first line by which a file tells spreadsheets its delimiter. The line may be quoted or padded."""
_JSON_READERS = {b"json": "read_json or read_jsonl", b"jsonl": "read_jsonl", b"ndjson": "read_jsonl"}
"""Endings that are refused, since JSON lines with the same fields have commas as evenly as any table."""


class CsvReader(Reader):
    def read(self, source: FileSource) -> Iterator[Column]:
        if not (table := _Table.open(source)):
            return
        parser = table.parser
        for last in parser.feed():
            if parsed := table.arrow.parse(parser.rest):
                records, size = parsed
                parser.use(size)
                yield from (records[at : at + BATCH_ROWS] for at in range(0, len(records), BATCH_ROWS))
            if parser.rest and (last or not parsed):
                rows = (fields for _, fields in table.rows(last))
                while some := list(islice(rows, BATCH_ROWS)):
                    yield table.columns.records(list(map(list, zip(*some, strict=True))))

    def record_lines(self, source: FileSource) -> Iterator[int]:
        if not (table := _Table.open(source)):
            return
        parser = table.parser
        for last in parser.feed():
            records, size = table.arrow.parse(parser.rest) or ([], 0)
            if parser.rest.endswith(b"\n", 0, size) and len(records) == count_line_ends(parser.rest[:size]):
                yield from range(parser.line, parser.line + len(records))
                parser.use(size)
            yield from (line for line, _ in table.rows(last))


class _Table:
    """A file whose header has been read."""

    def __init__(self, parser: RowParser, first: Row) -> None:
        self.parser = parser
        self.columns = CsvColumns(parser.source, first)
        self.arrow = ArrowParser(self.columns, parser.delimiter, parser.quote, parser.escape)
        self._converters = [(at, converter(kind)) for at, kind in enumerate(self.columns.types) if kind]

    @classmethod
    def open(cls, source: FileSource) -> "_Table | None":
        """Read up to the first record. Returns None for a file with no rows."""
        csv = source.format.csv
        if not csv.delimiter and (reader := _JSON_READERS.get(ending_of(source.name))):
            raise source.error(
                f"its ending says that this is JSON; use {reader}, or pass delimiter= if it is CSV"
            )
        blocks = line_blocks(source)
        start, line, delimiter = _after_lines(blocks, csv.skip_rows), csv.skip_rows + 1, csv.delimiter
        if not csv.skip_rows and (declared := _DECLARATION.match(start)):
            start, line, delimiter = start[declared.end() :], 2, delimiter or declared[2].decode()
        parser = RowParser(source, delimiter or detect_delimiter(source, start, line), start, blocks, line)
        if not (first := _first_row(parser)):
            return None
        parser.use(sum(map(len, parser.rest.splitlines(keepends=True)[: first.line - parser.line])))
        if not csv.no_header:
            parser.use(len(first.text.encode()))
        return cls(parser, first)

    def rows(self, last: bool) -> Iterator[tuple[int, list[Any]]]:
        """The line and the kept, typed fields of each good row that the parser has."""
        parser, columns = self.parser, self.columns
        for row in parser.rows(last):
            if parser.is_blank(row, columns.width):
                continue
            if len(row.fields) != columns.width:
                problem = f"the row has {len(row.fields)} fields, but the first has {columns.width}"
                parser.reject(f"{problem}; {ADVICE}", row.line, row.text)
                continue
            if stray := [at for at in columns.padding if row.fields[at]]:
                problem = (
                    f"column {stray[0] + 1} has a value but no name; "
                    "pass skip_rows= if lines stand above the header, or columns= to choose among the others"
                )
                parser.source.reject(problem, row.line, row.text.rstrip("\r\n"))
                continue
            fields: list[Any] = [row.fields[at] for at in columns.positions]
            try:
                for at, convert in self._converters:
                    fields[at] = convert(fields[at])
            except (ValueError, ArithmeticError) as error:
                problem = conversion_problem(columns.names[at], fields[at], columns.types[at] or "", error)
                parser.source.reject(problem, row.line, row.text.rstrip("\r\n"))
            else:
                yield row.line, fields


def _after_lines(blocks: Iterator[bytes], count: int) -> bytes:
    """What follows the first `count` lines, and enough of it to find the delimiter in."""
    start = b""
    for block in blocks:
        if count:
            lines = block.splitlines(keepends=True)
            block, count = b"".join(lines[count:]), max(0, count - len(lines))
        start += block
        if len(start) > SAMPLE_BYTES:
            break
    return start


def _first_row(parser: RowParser) -> Row | None:
    source = parser.source
    if not source.format.csv.no_header:
        parser.source = replace(source, skip=None)  # A skipped header would make the next row the header.
    rows = (row for last in parser.feed() for row in parser.rows(last))
    first = next((row for row in rows if not parser.is_blank(row, width=0)), None)
    parser.source = source
    return first
