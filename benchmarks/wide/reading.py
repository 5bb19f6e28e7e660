"""Rows for the sources. Most add up the cents of 200 countries, so that reading is the work."""

import bz2
import csv
import gzip
import io
import json
import lzma
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

import mapmill as mm
from benchmarks.answers import parts
from benchmarks.wide.functions import by_country, row_by_country
from benchmarks.wide.row import Case, Mapper, Pairs, Row, totals
from benchmarks.wide.sources import lines

Reader = Callable[[Path], "mm.Dataset[Any, Any]"]
_QUERY = "SELECT * FROM sales"


def source(name: str, ours: Reader, plain: Callable[[Path], Pairs], mapper: Mapper, **more: Any) -> Row:
    return Row(
        name,
        lambda case: ours(case.folder).map(mapper).reduce("sum").to_dict(),
        lambda case: totals(mapper, plain(case.folder)),
        **{"near": "read_text", **more},
    )


def text(name: str, kind: str, opener: Callable[..., Any] = open, records: int = 2_000_000) -> Row:
    return source(name, mm.read_text, partial(lines, opener=opener), by_country, source=kind, records=records)


def rows(name: str, kind: str, ours: Reader, plain: Callable[[Path], Pairs], **more: Any) -> Row:
    return source(name, ours, plain, row_by_country, source=kind, **more)


def open_zst(path: str, _: str) -> Any:
    return io.TextIOWrapper(pa.input_stream(path))


def whole_files(folder: Path) -> Pairs:
    return ((path, path.read_text()) for path in parts(folder))


def csv_rows(folder: Path) -> Iterator[tuple[Any, Any]]:
    for path in parts(folder):
        with path.open(newline="") as file:
            yield from enumerate(csv.DictReader(file))


def json_rows(folder: Path) -> Pairs:
    return ((path, json.loads(line)) for path, line in lines(folder))


def parquet_rows(folder: Path) -> Iterator[tuple[Any, Any]]:
    for path in parts(folder):
        for batch in pq.ParquetFile(path).iter_batches(use_threads=False):
            yield from enumerate(batch.to_pylist())


def sql_rows(folder: Path) -> Iterator[tuple[Any, Any]]:
    with closing(sqlite3.connect(parts(folder)[0])) as database:
        database.row_factory = sqlite3.Row
        yield from enumerate(database.execute(_QUERY))


def read_sql(folder: Path, split_on: str | None = None) -> "mm.Dataset[Any, Any]":
    return mm.read_sql(f"sqlite:///{parts(folder)[0]}", _QUERY, split_on=split_on)


def lookup_table(folder: Path) -> Any:
    """100 bytes for each line of the input."""
    return nullcontext({line: f"{number:080}" for number, (_, line) in enumerate(lines(folder))})


def looking_up(case: Case) -> Mapper:
    table = case.given
    return lambda _, line: [(table[line][-2:], 1)]


ROWS = [
    text("read_text", "sales"),
    text("gzip", "gz", gzip.open),
    text("bzip2", "bz2", bz2.open, 700_000),
    text("xz", "xz", lzma.open, 1_000_000),
    text("zstd", "zst", open_zst),
    text("small-files", "small-files", records=10_000),
    source(
        "read_files",
        partial(mm.read_files, encoding="utf-8"),
        whole_files,
        by_country,
        source="small-files",
        records=10_000,
        near="small-files",
    ),
    rows("read_csv", "csv", mm.read_csv, csv_rows),
    rows("csv-types", "csv", partial(mm.read_csv, types={"cents": int}), csv_rows, near="read_csv"),
    rows("wide-csv", "wide-csv", mm.read_csv, csv_rows, near="read_csv", records=80_000),
    rows(
        "wide-csv-columns",
        "wide-csv",
        partial(mm.read_csv, columns=["country", "cents"]),
        csv_rows,
        near="read_csv",
        records=80_000,
    ),
    rows("read_jsonl", "jsonl", mm.read_jsonl, json_rows, near="read_csv", records=500_000),
    rows("read_parquet", "parquet", mm.read_parquet, parquet_rows, near="read_csv"),
    rows("read_sql", "sqlite", read_sql, sql_rows, near="read_csv", embedded_only=True),
    rows(
        "sql-split", "sqlite", partial(read_sql, split_on="id"), sql_rows, near="read_sql", embedded_only=True
    ),
    Row(
        "from_pairs",
        lambda case: mm.from_pairs(case.given).map(by_country).reduce("sum").to_dict(),
        lambda case: totals(by_country, case.given),
        "read_text",
        2_000_000,
        given=lambda folder: nullcontext(list(enumerate(line for _, line in lines(folder)))),
    ),
    Row(
        "big-closure",
        lambda case: case.text().map(looking_up(case)).reduce("sum").to_dict(),
        lambda case: totals(looking_up(case), case.lines()),
        "read_text",
        given=lookup_table,
    ),
]
