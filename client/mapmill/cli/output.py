"""Tables for people and JSON for scripts."""

import json
import sys
import time
from collections.abc import Iterable, Sequence

from mapmill.display.text import printable

_UNLIMITED_COLUMNS = 100_000


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A ">" at the start of a header aligns the column to the right."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False)
    for header in headers:
        table.add_column(header.lstrip(">"), justify="right" if header.startswith(">") else "left")
    for row in rows:
        table.add_row(*(Text(printable(str(cell))) for cell in row))
    # Rows are never folded or cut, so that an id can be copied and a line can be searched.
    console = Console(width=_UNLIMITED_COLUMNS)
    with console.capture() as captured:
        console.print(table)
    for line in captured.get().splitlines():
        print(line.rstrip())


def print_json(value: object) -> None:
    json.dump(value, sys.stdout, indent=2)
    print()


def clock(seconds_since_1970: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(seconds_since_1970))


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.{2 if seconds < 10 else 1}f} s"
    return f"{seconds / 60:.1f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"
