"""JSON lines: one value on each line that is not blank."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice, repeat
from typing import Any

from mapmill_worker.formats.file_range import FileSource
from mapmill_worker.formats.folder_columns import with_folder_columns
from mapmill_worker.formats.json.syntax_errors import cause_of
from mapmill_worker.formats.line_records import Gap, LineReader
from mapmill_worker.formats.lines import line_blocks
from mapmill_worker.formats.not_text import ending_of
from mapmill_worker.formats.text.reader import split_lines

_scan = json.JSONDecoder().scan_once  # type: ignore[attr-defined]


class JsonlReader(LineReader):
    def parse(self, source: FileSource, block: bytes) -> tuple[list[Any], Sequence[Gap]]:
        records, gaps = _parse(source, block)
        return with_folder_columns(records, source.name), gaps

    def is_doubtful(self, records: list[Any], gaps: Sequence[Gap]) -> bool:
        return (len(records) == 1 and type(records[0]) is list) or super().is_doubtful(records, gaps)

    def check_file(self, source: FileSource) -> None:
        super().check_file(source)
        lines = _first_two_lines(source)
        is_json = ending_of(source.name) == b"json"
        if not lines or not (lines[0].startswith((b"[", b"{")) if is_json else lines[0] in (b"[", b"{")):
            return
        is_array = lines[0].startswith(b"[")
        if _are_one_value(lines) if len(lines) > 1 else is_array:
            kind = "array" if is_array else "object"
            raise source.error(f"the file is one JSON {kind}, not one value on each line; use read_json")


def _first_two_lines(source: FileSource) -> list[bytes]:
    """The file's first two lines that are not blank. Its position is kept, as it is being read."""
    position = source.file.tell()
    blocks = line_blocks(replace(source, start=0, end=source.file.seek(0, os.SEEK_END)))
    lines = list(islice(filter(None, (line.strip() for block in blocks for line in block.splitlines())), 2))
    source.file.seek(position)
    return lines


def _are_one_value(lines: list[bytes]) -> bool:
    """Whether the lines together are one JSON value, or the start of one."""
    try:
        json.loads(text := b"\n".join(lines).decode(errors="replace"))
    except (ValueError, RecursionError) as error:
        return isinstance(error, json.JSONDecodeError) and error.pos == len(text)
    return True


def _parse(source: FileSource, block: bytes) -> tuple[list[Any], Sequence[Gap]]:
    # The scanner alone is twice as fast as `json.loads`, and enough where each line is just a value.
    with suppress(ValueError, RecursionError):
        lines = split_lines(block.decode())
        scanned = list(map(_scan, lines, repeat(0)))
        if [end for _, end in scanned] == list(map(len, lines)):
            return [record for record, _ in scanned], ()
    records, gaps = [], []
    for position, line in enumerate(block.splitlines()):
        if not line.strip():
            gaps.append(Gap(position))
            continue
        try:
            records.append(json.loads(line.decode()))
        except (ValueError, RecursionError) as error:
            gaps.append(Gap(position, _problem(source, error), line.decode(errors="replace")))
    return records, gaps


def _problem(source: FileSource, error: Exception) -> str:
    if isinstance(error, UnicodeDecodeError):
        return source.undecodable()
    reason = str(error)
    if isinstance(error, json.JSONDecodeError):
        reason = f"{cause_of(error)}: character {error.pos + 1}"
    return f"the line is not one whole JSON value ({reason})"
