"""The timings as one table."""

from typing import NamedTuple

from benchmarks.reporting import figure, table, verdict
from benchmarks.wide.row import Row

_MOST_OF_NEAREST = 3
_HEADER = [
    "Row", "Tiny ms", "Plain ms", "Records", "Seconds", "Plain s", "Times as fast", "ns/record",
    "Nearest", "Cost against it", "Plain's against its", "Reached",
]  # fmt: skip


class Timing(NamedTuple):
    records: int
    seconds: float
    plain_seconds: float


def report(rows: list[Row], tiny: dict[str, Timing], large: dict[str, Timing], faults: dict[str, str]) -> str:
    lines = []
    for row in rows:
        small = tiny.get(row.name)
        cells = [row.name, *([figure(time * 1e3) for time in small[1:]] if small else ["", ""])]
        cells += _large_cells(row, large) if row.name in large else [""] * (len(_HEADER) - len(cells))
        cells[-1] = f"**{faults[row.name]}**" if row.name in faults else cells[-1]
        lines.append(cells)
    return table(_HEADER, lines)


def floor_report(floors: dict[str, tuple[str, float]], large: dict[str, Timing]) -> str:
    rows = (
        [name, what, *map(figure, (floor, large[name].seconds, large[name].plain_seconds))]
        for name, (what, floor) in floors.items()
    )
    return table(["Row", "Work that it cannot avoid", "Floor s", "Seconds", "Plain s"], rows)


def _large_cells(row: Row, large: dict[str, Timing]) -> list[str]:
    records, seconds, plain = large[row.name]
    reached = plain / seconds >= row.least
    against = ["", "", ""]
    if row.near != row.name and (near := large.get(row.near)):
        # The plain way's ratio shows how much of ours is in the nature of the job.
        ratio = seconds / near.seconds * near.records / records
        against = [
            row.near,
            figure(ratio, "x"),
            figure(plain / near.plain_seconds * near.records / records, "x"),
        ]
        reached &= ratio <= _MOST_OF_NEAREST
    speed = figure(plain / seconds) + (f" of {row.least}" if row.least != 1 else "")
    times = [figure(seconds), figure(plain), speed, figure(seconds / records * 1e9)]
    return [f"{records:,}", *times, *against, verdict(reached)]
