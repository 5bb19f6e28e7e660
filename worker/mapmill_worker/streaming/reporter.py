"""A command's standard error: counters are counted, and the rest goes to the job's log."""

import re
import sys
from collections import Counter

from mapmill_common.context import increment
from mapmill_common.sizes import format_size

_COUNTER_LINE = re.compile(rb"^reporter:counter:(.*)\n", re.MULTILINE)
_COUNTER = re.compile(r"([^,]*),([^,]*),([+-]?[0-9]{1,18})")
_MALFORMED = "{count} lines on standard error were not of the form reporter:counter:GROUP,NAME,AMOUNT"
_LONGEST_LINE_BYTES = 64 << 10
_LOGGED_BYTES = 256 << 10
_TAIL_BYTES = 4_000


class Reporter:
    def __init__(self, warnings: Counter[str]) -> None:
        self._warnings = warnings
        self._begun = b""
        self._tail = b""
        self._size = 0

    def add(self, data: bytes) -> None:
        data = self._begun + data
        end = data.rfind(b"\n") + 1
        if len(data) - end > _LONGEST_LINE_BYTES:
            end = len(data)
        self._begun = data[end:]
        pieces = _COUNTER_LINE.split(data[:end]) if b"reporter:counter:" in data else [data[:end]]
        for report, times in Counter(pieces[1::2]).items():
            if found := _COUNTER.fullmatch(report.decode(errors="backslashreplace").strip()):
                increment(f"{found[1]}.{found[2]}", int(found[3]) * times)
            else:
                self._warnings[_MALFORMED] += times
        text = b"".join(pieces[::2])
        _log(text[: max(0, _LOGGED_BYTES - self._size)])
        self._size += len(text)
        self._tail = (self._tail + text[-_TAIL_BYTES:])[-_TAIL_BYTES:]

    def finish(self) -> str:
        """Flush the last line, and give the end of the command's standard error."""
        if self._begun:
            self.add(b"\n")
        if (dropped := self._size - _LOGGED_BYTES) > 0:
            _log(f"\n[mapmill: {format_size(dropped)} more of this command's stderr left out]\n".encode())
        return self._tail.decode(errors="backslashreplace").strip()


def _log(text: bytes) -> None:
    if text:
        sys.stderr.write(text.decode(errors="backslashreplace"))
