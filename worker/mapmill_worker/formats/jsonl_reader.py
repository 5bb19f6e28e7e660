"""JSON lines: one value on each line that is not blank."""

import json
from collections.abc import Sequence
from contextlib import suppress
from itertools import repeat
from typing import Any

from mapmill_worker.formats.line_records import Gap, LineReader
from mapmill_worker.formats.source import Source
from mapmill_worker.formats.text_reader import split_lines

_scan = json.JSONDecoder().scan_once  # type: ignore[attr-defined]


def _parse(source: Source, block: bytes) -> tuple[list[Any], Sequence[Gap]]:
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


def _problem(source: Source, error: Exception) -> str:
    if isinstance(error, UnicodeDecodeError):
        return source.undecodable()
    reason = f"{error.msg}: character {error.pos + 1}" if isinstance(error, json.JSONDecodeError) else error
    return f"the line is not one whole JSON value ({reason})"


JSONL = LineReader(_parse)
