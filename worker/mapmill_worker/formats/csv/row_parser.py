"""CSV row by row with the standard library. This defines what a file means, and knows each row's line."""

import csv
import re
from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

from mapmill_common.sizes import format_size
from mapmill_worker.formats.csv.delimiter import quote_advice
from mapmill_worker.formats.csv.escapes import Escapes, quoted_text
from mapmill_worker.formats.file_range import FileSource
from mapmill_worker.formats.lines import count_line_ends

_QUOTE_ADVICE = "pass quote=None if quotes are plain text here"
_NEVER_CLOSED = f"a quote is never closed; {_QUOTE_ADVICE}"
_MISPLACED_QUOTE = f"a quote is never closed, or text follows the closing quote; {_QUOTE_ADVICE}"
_UNDECODABLE = re.compile("[\udc80-\udcff]")


class Row(NamedTuple):
    line: int
    fields: list[str]
    text: str


class RowParser:
    """Takes a file's blocks in turn. `rest` is what it has not used, and starts on `line`."""

    def __init__(
        self, source: FileSource, delimiter: str, start: bytes, blocks: Iterator[bytes], line: int
    ) -> None:
        self.source = source
        self.delimiter = delimiter
        self.quote = source.format.csv.quote
        self.escape = source.format.csv.escape
        self.line = line
        self.rest = start
        self._blocks = blocks
        self._put_back: deque[bytes] = deque()
        self._escapes = Escapes(delimiter, self.quote, self.escape) if self.escape else None
        self._is_in_quotes = False
        """Whether `rest` is one unfinished row that ends inside a quoted field."""
        self._never_closed: str | None = None
        """Why the open quoted field has no proper end, once that is known."""

    def feed(self) -> Iterator[bool]:
        """Top `rest` up whenever the caller has used what it could, and say whether the file has ended."""
        while True:
            yield False
            # An open row is parsed again from its start, so wait until there is much more of it.
            wanted = min(len(self.rest) * 2, self.source.record_limit)
            if self._is_in_quotes:
                self._never_closed = self._read_to_closing_quote()
                if self._never_closed or len(self.rest) > wanted:
                    continue
            pieces, size = [self.rest] if self.rest else [], len(self.rest)
            while block := self._next_block():
                pieces.append(block)
                if (size := size + len(block)) > wanted:
                    break
            self.rest = b"".join(pieces)
            del pieces
            if not block:
                yield True
                return

    def _next_block(self) -> bytes:
        return self._put_back.popleft() if self._put_back else next(self._blocks, b"")

    def _read_to_closing_quote(self) -> str | None:
        """Add the blocks up to the open field's end to `rest`, or else leave them and give the problem.

        Parsing takes several times a row's size, which one stray quote must not cost.
        """
        within_quotes = re.compile(quoted_text(self.quote, self.escape))
        ahead, size, problem = [], len(self.rest), _NEVER_CLOSED
        while block := self._next_block():
            ahead.append(block)
            text = block.decode(errors="surrogateescape")
            end = next(within_quotes.finditer(text)).end()
            if size + end > self.source.record_limit:
                problem = self._too_large()
                break
            if end < len(text):
                if text[end + 1 : end + 2] in ("", "\r", "\n", self.delimiter):
                    self.rest = b"".join([self.rest, *ahead])
                    return None
                problem = _MISPLACED_QUOTE
                break
            size += len(block)
        self._put_back.extendleft(reversed(ahead))
        return problem

    def _too_large(self) -> str:
        return (
            f"a quote is never closed within {format_size(self.source.record_limit)}, "
            f"the most that one record may take; {_QUOTE_ADVICE}, or {self.source.limit_advice()}"
        )

    def use(self, size: int) -> None:
        self.line += count_line_ends(self.rest[:size])
        self.rest = self.rest[size:]
        self._is_in_quotes = False

    def reject(self, problem: str, line: int, text: str) -> None:
        """Reject a row that does not split into fields as it should."""
        problem += quote_advice(self.source, text)
        self.source.reject(problem, line, _UNDECODABLE.sub("\ufffd", text).rstrip("\r\n"))

    def rows(self, last: bool) -> Iterator[Row]:
        """Yield the rows in `rest`, then drop them from it. An unfinished row stays, unless the file ends."""
        never_closed, self._never_closed, self._is_in_quotes = self._never_closed, None, False
        raw = self.rest.splitlines(keepends=True)
        lines = [line.decode(errors="surrogateescape") for line in raw]
        check_encoding = not self.rest.isascii()
        at = 0
        for end, fields in self._records(lines):
            if fields is None:
                fields = _NEVER_CLOSED if last else never_closed if at == 0 else None
                if fields is None:
                    self._is_in_quotes = True
                    break
            line, text = self.line + at, lines[at] if end == at + 1 else "".join(lines[at:end])
            at = end
            if check_encoding and _UNDECODABLE.search(text):
                fields = self.source.undecodable()
            if isinstance(fields, str):
                self.reject(fields, line, text)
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
        """Stops after a field past `csv.field_size_limit`, which user code shares, and so is restored."""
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
        rest = map(lines.__getitem__, range(start, len(lines)))
        return csv.reader(
            self._escapes.doubled(rest) if self._escapes else rest,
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
