"""The work that a row cannot avoid once its function runs in other processes, timed with no engine at all."""

import bz2
import gc
import marshal
import os
import pickle
import shutil
import sqlite3
import subprocess
import sys
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from functools import partial
from itertools import chain, islice, repeat, starmap
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any

from pyarrow import csv

from benchmarks.answers import parts
from benchmarks.reporting import CORES
from benchmarks.wide import functions, reading, sources
from mapmill_common.encoding.dicts import dicts_of

Work = Callable[[], Any]
Floor = tuple[str, Work | None, Work | None]
"""What it is, the part that one process must do (in italics there), and the part that all cores share."""

_BATCH = 8192


def lines_of(folder: Path) -> list[str]:
    return [line for _, line in sources.lines(folder)]


def mapped(mapper: Any, folder: Path) -> Iterator[Any]:
    return (pair for pairs in starmap(mapper, sources.lines(folder)) for pair in pairs)


def called(mapper: Any, records: Iterable[Any]) -> None:
    deque(chain.from_iterable(map(mapper, repeat(None), records)), 0)


def bzip2(folder: Path) -> Floor:
    def work() -> None:
        for path in parts(folder):
            called(functions.by_country, bz2.decompress(path.read_bytes()).decode().splitlines())

    return "decompress, and call the function", None, work


def small_files(folder: Path) -> Floor:
    paths = list(map(str, parts(folder)))

    def read() -> None:
        for path in paths:
            descriptor = os.open(path, os.O_RDONLY)
            called(functions.by_country, os.read(descriptor, 4096).decode().splitlines())
            os.fstat(descriptor)
            os.close(descriptor)

    return (
        "*list and pin the files*; read each, check its pin, and call the function",
        lambda: sorted((entry.path, entry.stat()) for entry in os.scandir(folder)),
        read,
    )


def csv_fields(*kept: str) -> Callable[[Path], Floor]:
    def work(folder: Path) -> None:
        for path in parts(folder):
            only = csv.ConvertOptions(include_columns=kept)
            for batch in csv.open_csv(path, csv.ReadOptions(use_threads=False), convert_options=only):
                columns = [column.to_pylist() for column in batch.columns]
                called(functions.row_by_country, dicts_of(batch.schema.names, columns))

    return lambda folder: ("parse with Arrow, make dicts, and call the function", None, partial(work, folder))


def read_sql(folder: Path) -> Floor:
    def fetch() -> list[bytes]:
        with closing(sqlite3.connect(parts(folder)[0])) as database:
            cursor = database.execute("SELECT * FROM sales")
            return list(map(marshal.dumps, iter(partial(cursor.fetchmany, _BATCH), [])))

    def call(batches: list[bytes]) -> None:
        for rows in map(marshal.loads, batches):
            dicts = [{"id": a, "user": b, "country": c, "cents": d} for a, b, c, d in rows]
            called(functions.row_by_country, dicts)

    what = "*fetch the rows and turn them into bytes*; turn those into dicts, and call the function"
    return what, fetch, partial(call, fetch())


def from_pairs(folder: Path) -> Floor:
    pairs = list(enumerate(lines_of(folder)))

    def dump() -> list[bytes]:
        return [marshal.dumps(pairs[at : at + _BATCH]) for at in range(0, len(pairs), _BATCH)]

    def call(batches: list[bytes]) -> None:
        for batch in map(marshal.loads, batches):
            deque(chain.from_iterable(starmap(functions.by_country, batch)), 0)

    return "*turn the pairs into bytes*; turn them back, and call the function", dump, partial(call, dump())


def big_closure(folder: Path) -> Floor:
    with reading.lookup_table(folder) as lookup:
        return (
            "*pickle the table and load it*; look each line up",
            lambda: pickle.loads(pickle.dumps(lookup)),
            lambda: called(lambda _, line: [(lookup[line][-2:], 1)], lines_of(folder)),
        )


def object_values(folder: Path) -> Floor:
    def work() -> None:
        for _, value in mapped(functions.object_values, folder):
            functions.Purchase(value.country, value.cents)

    return "call the function, and make each object again for the reducer", None, work


def megabyte_values(folder: Path) -> Floor:
    def through_a_file() -> None:
        with TemporaryFile() as file:
            file.writelines(value for _, value in mapped(functions.megabyte_values, folder))
            file.seek(0)
            while value := file.read(1_000_000):
                value.count(b"1")

    return "call both functions, and write and read the values", None, through_a_file


def only_calling(mapper: Any) -> Callable[[Path], Floor]:
    return lambda folder: ("read, and call the function", None, lambda: called(mapper, lines_of(folder)))


def as_a_dict(mapper: Any) -> Callable[[Path], Floor]:
    def floor(folder: Path) -> Floor:
        result = marshal.dumps(dict(mapped(mapper, folder)))
        return (
            "*load the result's dict*; read, and call the function",
            lambda: marshal.loads(result),
            lambda: called(mapper, lines_of(folder)),
        )

    return floor


def write_sql(folder: Path) -> Floor:
    flat = list(chain.from_iterable(mapped(functions.by_user, folder)))
    hundreds = [flat[at : at + 200] for at in range(0, len(flat) - 199, 200)]

    def insert() -> None:
        with (
            TemporaryDirectory() as scratch,
            closing(sqlite3.connect(Path(scratch, "db"))) as database,
            database,
        ):
            database.execute("CREATE TABLE sales (key TEXT, value INTEGER)")
            database.executemany(f"INSERT INTO sales VALUES {', '.join(['(?, ?)'] * 100)}", hundreds)

    return (
        "*insert the rows, a hundred at a time*; read, and call the function",
        insert,
        lambda: called(functions.by_user, lines_of(folder)),
    )


def first_pairs(folder: Path) -> list[Any]:
    return list(islice(mapped(functions.by_user, folder), 5))


def take(folder: Path) -> Floor:
    pool = ProcessPoolExecutor(1, get_context("spawn"))

    def work() -> Any:
        return pool.submit(first_pairs, folder).result()

    weakref.finalize(work, pool.shutdown)
    return "*have a running process do it*", work, None


def cli_fs(folder: Path) -> Floor:
    def work() -> None:
        for _ in range(3):
            subprocess.run([sys.executable, "-c", "import grpc, cryptography.x509"], check=True)
        with TemporaryDirectory() as scratch:
            shutil.copytree(shutil.copytree(folder, Path(scratch, "there")), Path(scratch, "back"))

    return "*start Python with gRPC and TLS three times, and copy the files twice*", work, None


FLOORS: dict[str, Callable[[Path], Floor]] = {
    "bzip2": bzip2,
    "small-files": small_files,
    "read_files": small_files,
    "wide-csv": csv_fields(),
    "wide-csv-columns": csv_fields("country", "cents"),
    "read_sql": read_sql,
    "from_pairs": from_pairs,
    "big-closure": big_closure,
    "mixed-keys": as_a_dict(functions.mixed_keys),
    "distinct-keys": as_a_dict(functions.distinct_keys),
    "partition_by": as_a_dict(functions.tuple_keys),
    "object-values": object_values,
    "1mb-values": megabyte_values,
    "take": take,
    "to_dict": as_a_dict(functions.line_lengths),
    **dict.fromkeys(("write_csv", "write_jsonl", "write_parquet"), only_calling(functions.dict_values)),
    "write_sql": write_sql,
    "cli-fs": cli_fs,
}


def measure_floor(name: str, folder: Path) -> tuple[str, float]:
    what, alone, shared = FLOORS[name](folder)
    return what, _best_seconds(alone) + _best_seconds(shared) / CORES


def _best_seconds(work: Work | None) -> float:
    def once(work: Work) -> float:
        gc.freeze()
        started = time.perf_counter()
        _kept = work()  # freeing it is no part of the work
        seconds = time.perf_counter() - started
        gc.unfreeze()
        return seconds

    return min(once(work) for _ in range(2)) if work else 0.0
