"""mapmill. Its functions take a key too, so they are spelled out again here, with the same bodies."""

import statistics
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import cloudpickle

import benchmarks
import mapmill as mm
from benchmarks.field.workloads import TINY, Work, damped, nothing, sort_key

# As a script's own functions travel. Otherwise every job would take this whole package along.
cloudpickle.register_pickle_by_value(benchmarks)


def words(_: object, line: str) -> Iterator[tuple[str, int]]:
    for word in line.split():
        yield word.lower(), 1


def sale(_: str, line: str) -> Iterator[tuple[str, int]]:
    user, _, cents = line.split(",")
    if user != "user":
        yield user, int(cents)


def member(_: str, line: str) -> Iterator[tuple[str, str]]:
    user, segment = line.rstrip().split(",")
    if user != "user":
        yield user, segment


def edge(_: str, line: str) -> Iterator[tuple[int, int]]:
    source, target = line.split()
    yield int(source), int(target)


def shares(_: int, joined: tuple[Sequence[int], float]) -> Iterator[tuple[int, float]]:
    targets, rank = joined
    share = rank / len(targets)
    for target in targets:
        yield target, share


def by_segment(_: str, joined: tuple[int, str]) -> Iterator[tuple[str, int]]:
    cents, segment = joined
    yield segment, cents


def links_of(work: Work) -> "mm.Dataset[int, list[int]]":
    return mm.read_text(work.folder("graph")).map(edge).reduce(lambda _, targets: list(targets)).cache()


def next_ranks(
    links: "mm.Dataset[int, list[int]]", ranks: "mm.Dataset[int, float]"
) -> "mm.Dataset[int, float]":
    return links.join(ranks).map(shares).reduce("sum").map_values(damped)


class Pairs:
    @staticmethod
    def start(cores: int) -> "mm.Cluster":
        return mm.local(workers=cores)

    @staticmethod
    def wordcount(work: Work) -> dict[str, int]:
        return mm.read_text(work.folder("text")).map(words).reduce("sum").to_dict()

    @staticmethod
    def median(work: Work) -> dict[str, float]:
        sales = mm.read_text(work.folder("sales")).map(sale)
        return sales.reduce(lambda _, cents: statistics.median(cents)).to_dict()

    @staticmethod
    def sort(work: Work) -> Path:
        mm.read_text(work.folder("records")).key_by(sort_key).sort().write_text(work.out, keys=False)
        return work.out

    @staticmethod
    def join(work: Work) -> dict[str, int]:
        sales = mm.read_text(work.folder("sales")).map(sale)
        users = mm.read_text(work.folder("users")).map(member)
        return sales.join(users).map(by_segment).reduce("sum").to_dict()

    @staticmethod
    def pagerank(work: Work) -> dict[int, float]:
        links = links_of(work)
        ranks = links.map_values(lambda _: 1.0)
        for _ in range(work.rounds):
            ranks = next_ranks(links, ranks)
        return ranks.to_dict()

    @staticmethod
    def tiny(work: Work) -> dict[str, int]:
        return mm.from_pairs(enumerate(TINY), splits=work.splits).map(words).reduce("sum").to_dict()

    @staticmethod
    def tasks(work: Work) -> list[int]:
        numbers = mm.from_pairs(enumerate(range(work.tasks)), splits=work.tasks)
        return [number for _, number in numbers.map_values(nothing)]


def batch_words(_: Any, lines: Any) -> tuple[Any, Any]:
    import pyarrow as pa
    import pyarrow.compute as pc

    found = pc.list_flatten(pc.utf8_split_whitespace(pc.utf8_lower(lines)))
    return found, pa.repeat(1, len(found))


class Batches:
    start = staticmethod(Pairs.start)

    @staticmethod
    def wordcount(work: Work) -> dict[str, int]:
        return mm.read_text(work.folder("text")).map_batches(batch_words).reduce("sum").to_dict()

    @staticmethod
    def join(work: Work) -> dict[str, int]:
        sales = mm.read_csv(work.folder("sales"), columns=["user", "cents"], types={"cents": int})
        cents = sales.map_batches(lambda _, rows: (rows.field("user"), rows.field("cents")))
        users = mm.read_csv(work.folder("users"))
        segments = users.map_batches(lambda _, rows: (rows.field("user"), rows.field("segment")))
        joined = cents.join(segments).map_batches(lambda _, both: (both.field(1), both.field(0)))
        return joined.reduce("sum").to_dict()
