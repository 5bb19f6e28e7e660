"""A bar for each stage, for a terminal."""

import time

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from mapmill.display.text import printable
from mapmill_common.proto.master_pb2 import JobStatus, StageStatus

_MOST_STAGES = 10


class Bars:
    def __init__(self) -> None:
        self._console = Console(stderr=True)
        self.supported = self._console.is_interactive
        self._started = time.monotonic()
        self._live: Live | None = None

    def show(self, status: JobStatus) -> None:
        if self._live is None:
            self._live = Live(
                console=self._console,
                auto_refresh=False,
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._live.start()
            self._console.show_cursor()  # a killed script would leave the cursor hidden
        waiting = f"  waiting: {status.waiting_for}" if status.waiting_for else ""
        title = printable(f"{status.name}  {time.monotonic() - self._started:.0f} s{waiting}")
        self._live.update(Group(Text(title, style="bold"), _bars(status)), refresh=True)

    def clear(self) -> None:
        if self._live:
            self._live.stop()
            self._live = None


def _bars(status: JobStatus) -> Table:
    stages = list(enumerate(status.stages))  # stages count from 0, as in `mapmill status`
    active = next((number for number, stage in stages if stage.done < stage.tasks), 0)
    first = max(0, min(active - 1, len(stages) - _MOST_STAGES))
    table = Table.grid(padding=(0, 2))
    for number, stage in stages[first : first + _MOST_STAGES]:
        table.add_row(
            Text(f"stage {number}", no_wrap=True),
            Text(printable(stage.description), no_wrap=True, overflow="ellipsis"),
            ProgressBar(total=stage.tasks or 1, completed=stage.done, width=24),
            Text(_tasks(stage), no_wrap=True),
        )
    return table


def _tasks(stage: StageStatus) -> str:
    retried = stage.failed_attempts + stage.lost_attempts
    if not stage.tasks:
        return ""
    return f"{stage.done}/{stage.tasks} tasks" + (f", {retried} retried" if retried else "")
