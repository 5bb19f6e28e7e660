"""The user's functions, which both sides of a row call. A line is `user,country,cents`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

import mapmill as mm

Yields = Iterator[tuple[Any, Any]]


@dataclass
class Purchase:
    country: str
    cents: int


def by_user(_: Any, line: str) -> Yields:
    user, _, cents = line.split(",")
    yield user, int(cents)


def by_country(_: Any, line: str) -> Yields:
    _, country, cents = line.split(",")
    yield country, int(cents)


def counting(_: Any, line: str) -> Yields:
    _, country, cents = line.split(",")
    mm.increment("cents", int(cents))
    yield country, int(cents)


def row_by_country(_: Any, row: dict[str, Any]) -> Yields:
    yield row["country"], int(row["cents"])


def tuple_keys(_: Any, line: str) -> Yields:
    user, country, cents = line.split(",")
    yield (country, int(user[1:]) % 600), int(cents)


def mixed_keys(_: Any, line: str) -> Yields:
    user, _, cents = line.split(",")
    number = int(user[1:])
    yield (user, number, (user, number), number + 0.5)[number % 4], int(cents)


def distinct_keys(_: Any, line: str) -> Yields:
    yield line, int(line.split(",")[2])


def hot_key(_: Any, line: str) -> Yields:
    user, _, cents = line.split(",")
    yield (user if cents[-1] == "0" else "hot"), int(cents)


def dict_values(_: Any, line: str) -> Yields:
    user, country, cents = line.split(",")
    yield user, {"country": country, "cents": int(cents)}


def object_values(_: Any, line: str) -> Yields:
    user, country, cents = line.split(",")
    yield user, Purchase(country, int(cents))


def megabyte_values(_: Any, line: str) -> Yields:
    yield line.split(",")[1], line.encode().ljust(100) * 10_000


def words(_: Any, line: str) -> Yields:
    for word in line.split():
        yield word.lower(), 1


def line_lengths(_: Any, line: str) -> Yields:
    yield line, len(line)


def add_up(_: Any, values: Sequence[int]) -> int:
    return sum(values)


def middle(_: Any, values: Sequence[int]) -> int:
    return values[len(values) // 2]


def span(key: Any, values: Sequence[int]) -> Yields:
    yield key, max(values) - min(values)


def user_of(line: str) -> str:
    return line.partition(",")[0]


def cents_of(line: str) -> int:
    return int(line.rpartition(",")[2])


def is_round(_: Any, line: str) -> bool:
    return line.endswith("00")


def batch_by_country(_: Any, lines: Any) -> tuple[Any, Any]:
    fields = pc.split_pattern(lines, ",")
    return pc.list_element(fields, 1), pc.list_element(fields, 2).cast(pa.int64())
