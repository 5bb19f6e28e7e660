"""What jobs' functions have printed. The text is kept in memory only, and the oldest text goes first."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from mapmill_common.proto.task_pb2 import LogChunk

JOB_BYTES = 16 << 20
ALL_BYTES = 64 << 20
UPDATE_BYTES = 1 << 20
_CHUNK_COST_BYTES = 150
_POSITIONS_PER_START = 1 << 44


class _LogPiece(NamedTuple):
    start: int
    stderr: bool
    text: bytes


@dataclass(slots=True)
class _Log:
    chunks: deque[_LogPiece] = field(default_factory=deque)
    end: int = 0
    cost: int = 0


class Logs:
    def __init__(self, start_count: int) -> None:
        # A position from before a restart lies below all new ones, so its watcher gets all the new text.
        self._origin = start_count * _POSITIONS_PER_START
        self._logs: dict[str, _Log] = {}
        self._holding: dict[str, _Log] = {}  # logs that still hold text, least recently written first
        self._cost = 0

    def add(self, chunk: LogChunk) -> None:
        text = chunk.text
        log = self._logs.setdefault(chunk.job_id, _Log(end=self._origin))
        self._holding.pop(chunk.job_id, None)
        self._holding[chunk.job_id] = log
        for offset in range(0, len(text), UPDATE_BYTES):
            piece = text[offset : offset + UPDATE_BYTES]
            log.chunks.append(_LogPiece(log.end, chunk.stderr, piece))
            log.end += len(piece)
            log.cost += len(piece) + _CHUNK_COST_BYTES
            self._cost += len(piece) + _CHUNK_COST_BYTES
        while log.cost > JOB_BYTES:
            self._drop_first(log)
        while self._cost > ALL_BYTES:
            job_id, oldest = next(iter(self._holding.items()))
            if oldest.chunks:
                self._drop_first(oldest)
            else:
                del self._holding[job_id]

    def _drop_first(self, log: _Log) -> None:
        cost = len(log.chunks.popleft().text) + _CHUNK_COST_BYTES
        log.cost -= cost
        self._cost -= cost

    def end(self, job_id: str) -> int:
        return self._logs[job_id].end if job_id in self._logs else 0

    def read(self, job_id: str, position: int) -> tuple[list[LogChunk], int]:
        """About UPDATE_BYTES of the text from `position` on, and the position after that text."""
        log = self._logs.get(job_id)
        if log is None or position >= log.end:
            return [], position
        position = max(position, self._origin)
        found = []
        if (first := log.chunks[0].start if log.chunks else log.end) > position:
            notice = f"[{first - position:,} bytes of printed text were dropped]\n"
            found.append(LogChunk(job_id=job_id, stderr=True, text=notice.encode()))
            position = first
        stop = position + UPDATE_BYTES
        for start, stderr, text in log.chunks:
            if start >= stop:
                break
            if start + len(text) > position:
                found.append(LogChunk(job_id=job_id, stderr=stderr, text=text[position - start :]))
                position = start + len(text)
        return found, position

    def keep_only(self, is_wanted: Callable[[str], bool]) -> None:
        for job_id in [job_id for job_id in self._logs if not is_wanted(job_id)]:
            self._cost -= self._logs.pop(job_id).cost
            self._holding.pop(job_id, None)
