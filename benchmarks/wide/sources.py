"""The same seeded sales in every form that a row may read."""

import bz2
import gzip
import json
import lzma
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks import inputs
from benchmarks.answers import parts

Sale = tuple[str, str, int]
COLUMNS = ("user", "country", "cents")
_FILES = 4


def prepare(kind: str, count: int, seed: int) -> Path:
    """A folder that holds `count` records."""
    if kind == "text":
        return inputs.prepare([kind], seed, count / 2_000_000) / kind
    folder = inputs.KEPT / f"wide-seed-{seed}" / f"{kind}-{count}"
    return inputs.made_once(folder, lambda draft: _fill(draft, kind, count, seed))


def lines(folder: Path, opener: Callable[..., Any] = open) -> Iterator[tuple[str, str]]:
    """What `read_text` gives, in plain Python."""
    for path in map(str, parts(folder)):
        with opener(path, "rt") as file:
            for line in file:
                yield path, line[:-1]


def _fill(folder: Path, kind: str, count: int, seed: int) -> None:
    random = np.random.default_rng(seed)
    users = map("u{}".format, random.integers(count // 8 + 1, size=count).tolist())
    countries = map("C{}".format, random.integers(200, size=count).tolist())
    sales = list(zip(users, countries, random.integers(100, 50_000, count).tolist(), strict=True))
    files = {"small-files": count, "sqlite": 1}.get(kind, _FILES)
    name, write = _WRITERS[kind]
    for number in range(files):
        write(folder / f"{number:05}.{name}", sales[number::files])


def _plain(path: Path, sales: list[Sale], opener: Callable[..., Any] = open) -> None:
    with opener(path, "wb") as file:
        file.write("".join([f"{user},{country},{cents}\n" for user, country, cents in sales]).encode())


def _csv(path: Path, sales: list[Sale], more: int = 0) -> None:
    header = ",".join([*COLUMNS, *(f"note{number}" for number in range(more))])
    rows = (f"{user},{country},{cents}{f',{user}' * more}" for user, country, cents in sales)
    inputs.write_lines(path, [header, *rows])


def _jsonl(path: Path, sales: list[Sale]) -> None:
    inputs.write_lines(path, (json.dumps(dict(zip(COLUMNS, sale, strict=True))) for sale in sales))


def _parquet(path: Path, sales: list[Sale]) -> None:
    pq.write_table(pa.table(list(map(list, zip(*sales, strict=True))), names=COLUMNS), path)


def _sqlite(path: Path, sales: list[Sale]) -> None:
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(
            "CREATE TABLE sales (id INTEGER PRIMARY KEY, user TEXT, country TEXT, cents INTEGER)"
        )
        database.executemany("INSERT INTO sales VALUES (NULL, ?, ?, ?)", sales)


_WRITERS: dict[str, tuple[str, Callable[[Path, list[Sale]], None]]] = {
    "sales": ("txt", _plain),
    "small-files": ("txt", _plain),
    "gz": ("txt.gz", partial(_plain, opener=partial(gzip.open, compresslevel=4))),
    "bz2": ("txt.bz2", partial(_plain, opener=bz2.open)),
    "xz": ("txt.xz", partial(_plain, opener=partial(lzma.open, preset=0))),
    "zst": ("txt.zst", partial(_plain, opener=lambda path, _: pa.output_stream(path))),
    "csv": ("csv", _csv),
    "wide-csv": ("csv", partial(_csv, more=97)),
    "jsonl": ("jsonl", _jsonl),
    "parquet": ("parquet", _parquet),
    "sqlite": ("db", _sqlite),
}
