"""Time, with no engine at all, the work that the slow rows of the wide table cannot avoid."""

import os
import pickle
import time
from collections.abc import Callable, Iterator
from itertools import starmap
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import sqlalchemy as sa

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
    def fetch() -> None:
        with sa.create_engine(f"sqlite:///{next(folder.iterdir())}").connect() as connection:
            for _ in connection.execute(sa.text("SELECT * FROM sales")).partitions(4096):
                pass

    return "fetch the rows through SQLAlchemy", fetch, None


def from_pairs(folder: Path) -> Floor:
    pairs = list(enumerate(lines_of(folder)))
    return (
        "pickle the pairs; call the function",
        lambda: pickle.dumps(pairs),
        lambda: sum(1 for pair in pairs for _ in functions.by_country(*pair)),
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
