"""Show a job's progress by stage, on stderr. If stderr is a pipe, say only why a job is stuck."""

import logging
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from mapmill.display.text import printable
from mapmill_common.proto.master_pb2 import JobStatus

_QUIET_SECONDS = 0.4  # a quicker job shows nothing, and never pays for loading rich
_REDRAW_SECONDS = 0.1
_STUCK_SECONDS = 5.0
_screen = threading.Lock()  # when threads wait for several jobs, only one job is drawn
_log = logging.getLogger("mapmill")


class View(Protocol):
    def show(self, status: JobStatus) -> None: ...

    def clear(self) -> None: ...


class Progress:
    def __init__(self, status: JobStatus, animate: bool) -> None:
        self.status = status
        self._animate = animate
        self._view: View | None = None
        self._drawing = threading.Lock()
        self._ended = threading.Event()
        self._thread = threading.Thread(target=self._run, name="mapmill-progress", daemon=True)

    def __enter__(self) -> "Progress":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self._thread.join()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Erase the display and hold off redrawing, so that other text can be printed."""
        with self._drawing:
            if self._view:
                self._view.clear()
            yield

    def _run(self) -> None:
        if self._ended.wait(_QUIET_SECONDS):
            return
        owns_screen = self._animate and _screen.acquire(blocking=False)
        try:
            self._view = (_animated_view() if owns_screen else None) or _StallWarnings()
            while not self._ended.is_set():
                with self._drawing:
                    self._view.show(self.status)
                self._ended.wait(_REDRAW_SECONDS)
            self._view.clear()
        finally:
            if owns_screen:
                _screen.release()


def _animated_view() -> View | None:
    if type(sys.stderr).__module__.startswith("ipykernel"):
        return _NotebookLine()
    if sys.stderr is None or not sys.stderr.isatty():
        return None
    from mapmill.display.bars import Bars

    bars = Bars()
    return bars if bars.supported else None


class _NotebookLine:
    """For a notebook, which can go back to the start of a line but not up."""

    def __init__(self) -> None:
        self._shown = ""

    def show(self, status: JobStatus) -> None:
        parts = [
            f"stage {number} ({stage.description}): {stage.done}/{stage.tasks} tasks"
            for number, stage in enumerate(status.stages)
            if stage.done < stage.tasks
        ]
        self._replace(printable("; ".join(filter(None, [*parts, status.waiting_for]))))

    def clear(self) -> None:
        self._replace("")

    def _replace(self, line: str) -> None:
        if line != self._shown:
            sys.stderr.write(f"\r{line:{len(self._shown) or 1}}\r")
            sys.stderr.flush()
            self._shown = line


class _StallWarnings:
    """Logs why a job has been waiting for a while, once for each reason."""

    def __init__(self) -> None:
        self._reason = ""
        self._since = 0.0
        self._logged = {""}

    def show(self, status: JobStatus) -> None:
        if status.waiting_for != self._reason:
            self._reason, self._since = status.waiting_for, time.monotonic()
        elif self._reason not in self._logged and time.monotonic() - self._since > _STUCK_SECONDS:
            self._logged.add(self._reason)
            _log.warning("mapmill: job %s is waiting: %s", status.id, printable(self._reason))

    def clear(self) -> None:
        """Logged warnings cannot be erased."""
