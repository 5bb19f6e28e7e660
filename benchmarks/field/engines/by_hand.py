"""Floors with no engine at all: a loop in one process, and the same loop on a process pool."""

import multiprocessing
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from benchmarks.field.workloads import TINY, Work, damped, edge, member, sale, shares, sort_key, words

Mapper = Callable[[Any], Iterable[tuple[Any, Any]]]


def lines_of(*paths: str) -> Iterator[str]:
    for path in paths:
        with open(path) as file:
            yield from file


def summed(mapper: Mapper, records: Iterable[Any]) -> dict[Any, Any]:
    totals: dict[Any, Any] = defaultdict(int)
    for record in records:
        for key, value in mapper(record):
            totals[key] += value
    return totals


def grouped(mapper: Mapper, records: Iterable[Any]) -> dict[Any, list[Any]]:
    groups = defaultdict(list)
    for record in records:
        for key, value in mapper(record):
            groups[key].append(value)
    return groups


class Loop:
    def start(self, cores: int) -> AbstractContextManager[None]:
        return nullcontext()

    def wordcount(self, work: Work) -> Any:
        return summed(words, lines_of(*work.files("text")))

    def median(self, work: Work) -> Any:
        groups = grouped(sale, lines_of(*work.files("sales")))
        return {user: statistics.median(cents) for user, cents in groups.items()}

    def sort(self, work: Work) -> Path:
        work.out.mkdir()
        with (work.out / "sorted.txt").open("w") as file:
            file.writelines(sorted(lines_of(*work.files("records")), key=sort_key))
        return work.out

    def join(self, work: Work) -> Any:
        segments = dict(pair for line in lines_of(*work.files("users")) for pair in member(line))
        totals: dict[str, int] = defaultdict(int)
        for line in lines_of(*work.files("sales")):
            for user, cents in sale(line):
                totals[segments[user]] += cents
        return totals

    def pagerank(self, work: Work) -> Any:
        links = grouped(edge, lines_of(*work.files("graph")))
        ranks = dict.fromkeys(links, 1.0)
        for _ in range(work.rounds):
            joined = [(links[page], rank) for page, rank in ranks.items() if page in links]
            ranks = {page: damped(total) for page, total in summed(shares, joined).items()}
        return ranks

    def tiny(self, work: Work) -> Any:
        return summed(words, TINY)


def _count_file(path: str) -> dict[str, int]:
    return summed(words, lines_of(path))


def _group_file(path: str) -> dict[str, list[int]]:
    return grouped(sale, lines_of(path))


class Pool:
    def start(self, cores: int) -> AbstractContextManager[Any]:
        self.pool = multiprocessing.Pool(cores)
        return self.pool

    def wordcount(self, work: Work) -> Any:
        return summed(dict.items, self.pool.imap_unordered(_count_file, work.files("text")))

    def median(self, work: Work) -> Any:
        groups: dict[str, list[int]] = defaultdict(list)
        for part in self.pool.imap_unordered(_group_file, work.files("sales")):
            for user, cents in part.items():
                groups[user] += cents
        return {user: statistics.median(cents) for user, cents in groups.items()}
