"""CSV row by row with the standard library. This defines what a file means, and knows each row's line."""

import csv
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from mapmill_worker.formats.lines import count_line_ends
from mapmill_worker.formats.source import Source

MAX_ROW_BYTES = 16 << 20
"""Of a row with line ends in it. Without a limit, one stray quote would pull the whole file into memory."""
_QUOTE_ADVICE = "pass quote=None if quotes are plain text here"
_MISPLACED_QUOTE = f"a quote is never closed, or text follows the closing quote; {_QUOTE_ADVICE}"
_UNDECODABLE = re.compile("[\udc80-\udcff]")


class Row(NamedTuple):
    line: int
    fields: list[str]
    text: str


class RowParser:
    """Takes a file's blocks in turn. `rest` is what it has not used, and starts on `line`."""

    def __init__(self, source: Source, delimiter: str, start: bytes, line: int) -> None:
        self.source = source
        self.delimiter = delimiter
        self.quote = source.format.csv.quote
        self.line = line
        self.rest = start

    def feed(self, blocks: Iterator[bytes]) -> Iterator[bool]:
        """Top `rest` up whenever the caller has used what it could, and say whether the file has ended."""
        while True:
            yield False
            # An open row is parsed again from its start, so wait until there is much more of it.
            wanted = min(len(self.rest) * 2, MAX_ROW_BYTES)
            for block in blocks:
                self.rest += block
                if len(self.rest) > wanted:
                    break
            else:
                yield True
                return

    def use(self, size: int) -> None:
        self.line += count_line_ends(self.rest[:size])
        self.rest = self.rest[size:]

    def rows(self, last: bool) -> Iterator[Row]:
        """The rows in `rest`, which are used once all are taken. An open one stays, unless the file ends."""
        raw = self.rest.splitlines(keepends=True)
        lines = [line.decode(errors="surrogateescape") for line in raw]
        check_encoding = not self.rest.isascii()
        at = 0
        for end, fields in self._records(lines):
            if fields is None:
                if not last and sum(map(len, raw[at:])) <= MAX_ROW_BYTES:
                    break
                limit = "" if last else f" within {MAX_ROW_BYTES >> 20} MB"
                fields = f"a quote is never closed{limit}; {_QUOTE_ADVICE}"
            line, text = self.line + at, lines[at] if end == at + 1 else "".join(lines[at:end])
            at = end
            if check_encoding and _UNDECODABLE.search(text):
                fields = self.source.undecodable()
            if isinstance(fields, str):
                self.source.reject(fields, line, _UNDECODABLE.sub("\ufffd", text).rstrip("\r\n"))
            elif fields:
                yield Row(line, fields, text)
        self.line += at
        self.rest = b"".join(raw[at:])

    def _records(self, lines: list[str]) -> Iterator[tuple[int, list[str] | str | None]]:
        """Where each record ends, and its fields, its problem, or None where the lines ran out in a quote.

        Nobody can tell where a malformed record was meant to end, so it is taken to be one line long.
        """
        at = 0
        while at < len(lines):
            try:
                for end, fields in self._well_formed(lines, at):
                    yield (at := end), fields
            except csv.Error as error:
                at += 1
                yield at, None if "end of data" in str(error) else _MISPLACED_QUOTE

    def _well_formed(self, lines: list[str], start: int) -> Iterator[tuple[int, list[str]]]:
        """Stops after a record with a long field. The limit belongs to the user, so it is put back."""
        reader, at = self._reader(lines, start), start
        try:
            for fields in reader:
                yield (at := start + reader.line_num), fields
        except csv.Error as error:
            if "field limit" not in str(error):
                raise
            reader, limit = self._reader(lines, at), csv.field_size_limit(2**31 - 1)
            try:
                fields = next(reader)
            finally:
                csv.field_size_limit(limit)
            yield at + reader.line_num, fields

    def _reader(self, lines: list[str], start: int) -> Any:
        return csv.reader(
            map(lines.__getitem__, range(start, len(lines))),
            delimiter=self.delimiter,
            quotechar=self.quote or None,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            strict=True,
        )

    def is_blank(self, row: Row, width: int) -> bool:
        """Spreadsheets save an empty row as bare delimiters. In a single column, spaces are a value."""
        if len(row.fields) == 1:
            return width != 1 and not row.text.strip(" \t\r\n")
        return not row.fields[0] and not row.text.rstrip("\r\n").strip(self.delimiter)
