"""JSON files: each item of a top-level array, or else the file's one value. An array may exceed memory."""

import codecs
import json
import re
from collections.abc import Iterator
from typing import Any

from mapmill_common.encoding.batch import BATCH_ROWS, Column
from mapmill_worker.formats.file_range import FileSource
from mapmill_worker.formats.folder_columns import with_folder_columns
from mapmill_worker.formats.json.syntax_errors import TRAILING_COMMA, cause_of
from mapmill_worker.formats.lines import text_chunks
from mapmill_worker.formats.readers import Reader

_decode = json.JSONDecoder().raw_decode
_NOT_SPACE = re.compile(r"[^ \t\r\n]|\Z")
_AFTER_ITEM = re.compile(r"[ \t\r\n]*+([,\]])[ \t\r\n]*")
_LONGEST_WORD = 16
"""An error this near the end of the buffer may only be a number, a word or an escape that is cut off."""


class _Malformed(Exception):
    def __init__(self, problem: str, line: int) -> None:
        self.problem = problem
        self.line = line


class _TextBuffer:
    """The part of a file's text that has been read and is still needed."""

    def __init__(self, source: FileSource) -> None:
        self.source = source
        self.text = ""
        self.ended = False
        self._line = 1
        self._column = 0
        self._chunks = text_chunks(source)
        self._decoder = codecs.getincrementaldecoder("utf-8")()
        self._bad_bytes_follow = False
        self._is_at_start = True

    def read_on(self, keep_from: int) -> None:
        """Drop the text before `keep_from`, and read on. The rest is parsed again, so at least double it."""
        if self._bad_bytes_follow:
            raise _Malformed(self.source.undecodable(), self.place(len(self.text))[0])
        if len(self.text) - keep_from > self.source.record_limit:
            raise self.too_large(keep_from)
        self._line, self._column = self.place(keep_from)
        pieces = [self.text[keep_from:]]
        size, wanted = len(pieces[0]), min(2 * len(pieces[0]), self.source.record_limit)
        while size <= wanted and not self.ended and not self._bad_bytes_follow:
            chunk = next(self._chunks, None)
            try:
                pieces.append(self._decoder.decode(chunk or b"", final=chunk is None))
                self.ended = chunk is None
            except UnicodeDecodeError as error:
                pieces.append(error.object[: error.start].decode())
                self._bad_bytes_follow = True
            size += len(pieces[-1])
        self.text = "".join(pieces)
        if self._is_at_start:
            self.text, self._is_at_start = self.text.removeprefix("\ufeff"), False

    def after_space(self, at: int) -> int:
        """Where the next character that is no white space stands, or the file ends."""
        while (found := _skip_space(self.text, at)) == len(self.text) and not self.ended:
            # A last CR stays, so that it is counted as one line end with an LF that follows.
            self.read_on(found - self.text.endswith("\r"))
            at = 0
        return found

    def check_cut_off(self, error: ValueError | RecursionError, start: int) -> None:
        """Raise, unless more of the file could mend the value at `start`."""
        if not isinstance(error, json.JSONDecodeError):
            raise _Malformed(f"the JSON value cannot be read ({error})", self.place(start)[0]) from None
        is_at_end = error.pos > len(self.text) - _LONGEST_WORD or error.msg.startswith("Unterminated string")
        if self.ended or not is_at_end:
            line, column = self.place(error.pos)
            what = "ends before its JSON does" if error.pos == len(self.text) else "is not valid JSON"
            raise _Malformed(f"the file {what} ({cause_of(error)}: character {column + 1})", line) from None

    def check_nothing_follows(self, at: int) -> None:
        if (at := self.after_space(at)) < len(self.text):
            line, column = self.place(at)
            raise _Malformed(
                f"more follows the end of the JSON value, at character {column + 1}; "
                "for a file with one value on each line, use read_jsonl",
                line,
            )

    def too_large(self, start: int) -> Exception:
        return self.source.too_large("the JSON value", self.place(start)[0])

    def place(self, at: int) -> tuple[int, int]:
        """The line, from 1, and the column, from 0."""
        line_start = max(self.text.rfind("\n", 0, at), self.text.rfind("\r", 0, at)) + 1
        if not line_start:
            return self._line, self._column + at
        return self._line + _line_ends(self.text, 0, at), at - line_start

    def lines_of(self, starts: list[int]) -> Iterator[int]:
        line, before = self._line, 0
        for start in starts:
            line, before = line + _line_ends(self.text, before, start), start
            yield line


class JsonReader(Reader):
    def read(self, source: FileSource) -> Iterator[Column]:
        for records, _ in _records(source):
            yield with_folder_columns(records, source.name)

    def record_lines(self, source: FileSource) -> Iterator[int]:
        for _, lines in _records(source):
            yield from lines


def _records(source: FileSource) -> Iterator[tuple[list[Any], Iterator[int]]]:
    """Batches of records, each with its lines, which must be taken before the next batch is."""
    buffer, is_array = _TextBuffer(source), False
    try:
        at = buffer.after_space(0)
        is_array = buffer.text.startswith("[", at)
        yield from _items(buffer, at + 1) if is_array else _one_value(buffer, at)
    except _Malformed as error:
        if is_array:  # Nobody can tell where a bad item ends, so there is no going on after it.
            raise source.error(error.problem, error.line) from None
        source.reject(error.problem, error.line, "")


def _one_value(buffer: _TextBuffer, at: int) -> Iterator[tuple[list[Any], Iterator[int]]]:
    line = buffer.place(at)[0]
    if at == len(buffer.text):
        raise _Malformed("the file is empty, so it holds no JSON value", 1)
    while True:
        try:
            value, end = _decode(buffer.text, at)
            if buffer.ended or end <= len(buffer.text) - _LONGEST_WORD:
                break
        except (ValueError, RecursionError) as error:
            buffer.check_cut_off(error, at)
        buffer.read_on(at)
        at = 0
    if end - at > buffer.source.record_limit:
        raise buffer.too_large(at)
    buffer.check_nothing_follows(end)
    yield [value], iter([line])


def _items(buffer: _TextBuffer, at: int) -> Iterator[tuple[list[Any], Iterator[int]]]:
    at, limit = buffer.after_space(at), buffer.source.record_limit
    is_closed = buffer.text.startswith("]", at)
    at += is_closed
    while not is_closed:
        at = buffer.after_space(at)
        text, is_cut_off = buffer.text, False
        if text.startswith("]", at):  # The comma before the bracket may have left the buffer.
            raise _Malformed(f"the file is not valid JSON ({TRAILING_COMMA})", buffer.place(at)[0])
        items: list[Any] = []
        starts: list[int] = []
        try:
            while not is_closed and len(items) < BATCH_ROWS:
                item, end = _decode(text, at)
                if not (after := _AFTER_ITEM.match(text, end)):
                    raise json.JSONDecodeError("Expecting ',' or ']'", text, _skip_space(text, end))
                if end - at > limit:
                    raise buffer.too_large(at)
                items.append(item)
                starts.append(at)
                at, is_closed = after.end(), after[1] == "]"
        except (ValueError, RecursionError) as error:
            buffer.check_cut_off(error, at)
            is_cut_off = True
        if items:
            yield items, buffer.lines_of(starts)
        if is_cut_off and at < len(text):
            buffer.read_on(at)
            at = 0
    buffer.check_nothing_follows(at)


def _skip_space(text: str, at: int) -> int:
    found = _NOT_SPACE.search(text, at)
    assert found
    return found.start()


def _line_ends(text: str, start: int, end: int) -> int:
    count = text.count("\n", start, end)
    if text.find("\r", start, end) >= 0:
        count += text.count("\r", start, end) - text.count("\r\n", start, end)
    return count
