"""Time, with no engine at all, the work that the slow rows of the wide table cannot avoid."""

import gc
import os
import pickle
import sqlite3
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from itertools import starmap
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from benchmarks.reporting import CORES, command_line, conditions, figure, table
from benchmarks.wide import functions, reading, sources
from benchmarks.wide.__main__ import ROWS

Work = Callable[[], Any]
Floor = tuple[str, Work | None, Work | None]
"""What it is, the part that one process must do, and the part that all cores share."""


def lines_of(folder: Path) -> list[str]:
    return [line for _, line in sources.lines(folder)]


def mapped(mapper: Any, folder: Path) -> Iterator[Any]:
    return (pair for pairs in starmap(mapper, sources.lines(folder)) for pair in pairs)


def small_files(folder: Path) -> Floor:
    paths = list(folder.iterdir())
    return (
        "list and pin the files; read each and check its pin",
        lambda: [entry.stat() for entry in os.scandir(folder)],
        lambda: [(path.read_bytes(), path.stat()) for path in paths],
    )


def read_sql(folder: Path) -> Floor:
    def fetch() -> Iterator[Any]:
        with closing(sqlite3.connect(next(folder.iterdir()))) as database:
            yield from database.execute("SELECT * FROM sales")

    def call(rows: list[Any]) -> None:
        for number, user, country, cents in rows:
            row = {"id": number, "user": user, "country": country, "cents": cents}
            next(functions.row_by_country(None, row))

    return (
        "fetch the rows; make dicts and call the function",
        lambda: deque(fetch(), 0),
        partial(call, list(fetch())),
    )


def from_pairs(folder: Path) -> Floor:
    pairs = list(enumerate(lines_of(folder)))
    data = "\n".join([line for _, line in pairs]).encode()
    return (
        "turn the lines into bytes; turn them back and call the function",
        lambda: "\n".join([line for _, line in pairs]).encode(),
        lambda: sum(1 for line in data.decode().split("\n") for _ in functions.by_country(0, line)),
    )


def big_closure(folder: Path) -> Floor:
    with reading.lookup_table(folder) as lookup:
        return "pickle and load the table", lambda: pickle.loads(pickle.dumps(lookup)), None


def object_values(folder: Path) -> Floor:
    def round_trips() -> None:
        for _, value in mapped(functions.object_values, folder):
            pickle.loads(pickle.dumps(value))

    return "call the function, and pickle and load each value", None, round_trips


def megabyte_values(folder: Path) -> Floor:
    def through_a_file() -> None:
        with TemporaryFile() as file:
            file.writelines(value for _, value in mapped(functions.megabyte_values, folder))
            file.seek(0)
            while value := file.read(1_000_000):
                value.count(b"1")

    return "call both functions, and write and read the values", None, through_a_file


def as_a_dict(mapper: Any) -> Callable[[Path], Floor]:
    def floor(folder: Path) -> Floor:
        result = pickle.dumps(dict(mapped(mapper, folder)))
        return (
            "load the result's dict; read and call the function",
            lambda: pickle.loads(result),
            lambda: sum(1 for _ in mapped(mapper, folder)),
        )

    return floor


_FLOORS = {
    "small-files": small_files,
    "read_sql": read_sql,
    "from_pairs": from_pairs,
    "big-closure": big_closure,
    "mixed-keys": as_a_dict(functions.mixed_keys),
    "distinct-keys": as_a_dict(functions.distinct_keys),
    "object-values": object_values,
    "1mb-values": megabyte_values,
    "to_dict": as_a_dict(functions.line_lengths),
}


def best_seconds(work: Work | None) -> float:
    def once(work: Work) -> float:
        gc.freeze()
        started = time.perf_counter()
        _kept = work()  # freeing it is no part of the work
        return time.perf_counter() - started

    return min(once(work) for _ in range(3)) if work else 0.0


def main() -> None:
    arguments = command_line(__doc__, _FLOORS).parse_args()
    rows = []
    for name in arguments.only:
        records = round(ROWS[name].records * arguments.scale)
        what, alone, shared = _FLOORS[name](sources.prepare(ROWS[name].source, records, arguments.seed))
        rows.append([name, what, figure(best_seconds(alone) + best_seconds(shared) / CORES)])
    print(f"{conditions(arguments)}\n\n{table(['Row', 'Unavoidable work', 'Floor s'], rows)}")


if __name__ == "__main__":
    main()
