"""Rows for the actions and sinks."""

import csv
import heapq
import json
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import islice
from operator import add
from pathlib import Path
from typing import Any, TextIO

import pyarrow as pa
import pyarrow.parquet as pq

import mapmill as mm
from benchmarks.answers import digest
from benchmarks.wide.functions import by_user, dict_values, line_lengths
from benchmarks.wide.reading import csv_rows, json_rows
from benchmarks.wide.row import Case, Row

Stream = Iterator[tuple[Any, Any]]


def action(name: str, mill: Callable[["mm.Dataset[Any, Any]"], Any], plain: Callable[[Stream], Any]) -> Row:
    return Row(
        name,
        lambda case: mill(case.text().map(by_user)),
        lambda case: plain(case.mapped(by_user)),
        "read_text",
        2_000_000,
    )


def sink(kind: str, plain: Callable[[Stream, Path], None], read: Callable[[Path], Any], **more: Any) -> Row:
    return Row(
        f"write_{kind}",
        lambda case: getattr(case.text().map(dict_values), f"write_{kind}")(case.out),
        lambda case: plain(case.mapped(dict_values), case.out),
        "write_text",
        answer=lambda case, _: read(case.out),
        **more,
    )


def new_part(folder: Path) -> TextIO:
    folder.mkdir()
    return (folder / "part").open("w", newline="")


def write_text(case: Case) -> None:
    with new_part(case.out) as file:
        file.writelines(f"{key}\t{value}\n" for key, value in case.mapped(by_user))


def write_csv(pairs: Stream, folder: Path) -> None:
    with new_part(folder) as file:
        writer = csv.writer(file)
        writer.writerow(["key", "country", "cents"])
        writer.writerows((key, *row.values()) for key, row in pairs)


def write_jsonl(pairs: Stream, folder: Path) -> None:
    with new_part(folder) as file:
        file.writelines(json.dumps({"key": key, **row}) + "\n" for key, row in pairs)


def write_parquet(pairs: Stream, folder: Path) -> None:
    folder.mkdir()
    pq.write_table(pa.Table.from_pylist([{"key": key, **row} for key, row in pairs]), folder / "part")


def write_sql(case: Case) -> None:
    with closing(sqlite3.connect(case.out)) as database, database:
        database.execute("CREATE TABLE sales (key TEXT, value INTEGER)")
        database.executemany("INSERT INTO sales VALUES (?, ?)", case.mapped(by_user))


def stored_rows(case: Case, _: object) -> Any:
    with closing(sqlite3.connect(case.out)) as database:
        return database.execute("SELECT key, value FROM sales ORDER BY 1, 2").fetchall()


def as_table(pairs: Stream) -> pa.Table:
    keys, values = [], []
    for key, value in pairs:
        keys.append(key)
        values.append(value)
    return pa.table({"key": keys, "value": values})


def total(pairs: Any) -> Any:
    return sum(cents for _, cents in pairs)


ROWS = [
    action("collect", lambda pairs: pairs.collect(), list),
    action("iterate", total, total),
    action("take", lambda pairs: pairs.take(5), lambda pairs: list(islice(pairs, 5))),
    action("count", lambda pairs: pairs.count(), lambda pairs: sum(1 for _ in pairs)),
    action(
        "top", lambda pairs: pairs.top(10), lambda pairs: heapq.nsmallest(10, pairs, lambda p: (-p[1], p[0]))
    ),
    action("fold", lambda pairs: pairs.fold(add, 0), total),
    action("submit", lambda pairs: pairs.submit().result().collect(), list),
    action("to_arrow", lambda pairs: pairs.to_arrow(), as_table)._replace(
        answer=lambda _, got: got.to_pydict()
    ),
    Row(
        "to_dict",
        lambda case: case.text().map(line_lengths).to_dict(),
        lambda case: dict(case.mapped(line_lengths)),
        "collect",
        source="text",
    ),
    Row(
        "write_text",
        lambda case: case.text().map(by_user).write_text(case.out),
        write_text,
        "read_text",
        2_000_000,
        answer=lambda case, _: digest(case.out),
    ),
    sink("csv", write_csv, lambda folder: [row for _, row in csv_rows(folder)], records=700_000),
    sink("jsonl", write_jsonl, lambda folder: [row for _, row in json_rows(folder)], records=500_000),
    sink("parquet", write_parquet, lambda folder: pq.read_table(folder).to_pydict()),
    Row(
        "write_sql",
        lambda case: case.text().map(by_user).write_sql(f"sqlite:///{case.out}", "sales"),
        write_sql,
        "write_text",
        answer=stored_rows,
        embedded_only=True,
    ),
]
