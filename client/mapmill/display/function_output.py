"""Pass what functions print to the client's own stdout and stderr."""

import sys
from collections.abc import Iterable

from mapmill.display.text import printable
from mapmill_common.proto.task_pb2 import LogChunk

_LONGEST_HELD_BYTES = 1 << 16


class LogPrinter:
    """Writes whole lines, so that the progress display never erases a part of one."""

    def __init__(self, as_text: bool = False) -> None:
        """`as_text` escapes control characters, so that another user's job cannot control the terminal."""
        self._as_text = as_text
        self._held = {False: b"", True: b""}

    def add(self, chunks: Iterable[LogChunk]) -> None:
        for chunk in chunks:
            text = self._held[chunk.stderr] + chunk.text
            end = len(text) if len(text) > _LONGEST_HELD_BYTES else text.rfind(b"\n") + 1
            self._held[chunk.stderr] = text[end:]
            self._write(text[:end], chunk.stderr)

    def flush(self) -> None:
        for stderr, text in self._held.items():
            self._held[stderr] = b""
            self._write(text, stderr)

    def _write(self, text: bytes, stderr: bool) -> None:
        stream = sys.stderr if stderr else sys.stdout
        if not text or stream is None:
            return
        if self._as_text and stream.isatty():
            stream.write(printable(text.decode(errors="backslashreplace"), keep="\n\t"))
        elif hasattr(stream, "buffer"):
            stream.flush()
            stream.buffer.write(text)
        else:  # a notebook
            stream.write(text.decode(errors="backslashreplace"))
        stream.flush()
