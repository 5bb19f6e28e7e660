"""Dask's bags, on its process pool and on its cluster."""

import multiprocessing
import statistics
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from operator import add, itemgetter
from typing import Any

import dask
import dask.bag as db

from benchmarks.field.workloads import TINY, Work, member, nothing, sale, words

first = itemgetter(0)


def totals(pairs: Any) -> dict[Any, int]:
    return dict(pairs.foldby(first, lambda total, pair: total + pair[1], 0, add, 0).compute())


class Pool:
    @contextmanager
    def start(self, cores: int) -> Iterator[None]:
        # By default Dask hands out six tasks at a time, which would leave a core idle on eight files.
        with (
            ProcessPoolExecutor(cores, multiprocessing.get_context("spawn")) as pool,
            dask.config.set(scheduler="processes", pool=pool, chunksize=1),
        ):
            yield

    def wordcount(self, work: Work) -> Any:
        return totals(db.read_text(work.files("text")).map(words).flatten())

    def median(self, work: Work) -> Any:
        groups = db.read_text(work.files("sales")).map(sale).flatten().groupby(first)
        medians = groups.starmap(lambda user, sales: (user, statistics.median(cents for _, cents in sales)))
        return dict(medians.compute())

    def join(self, work: Work) -> Any:
        users = db.read_text(work.files("users")).map(member).flatten()
        joined = db.read_text(work.files("sales")).map(sale).flatten().join(users, first)
        return totals(joined.starmap(lambda user, sold: (user[1], sold[1])))

    def tiny(self, work: Work) -> Any:
        return totals(db.from_sequence(TINY, npartitions=work.splits).map(words).flatten())


class Frequencies(Pool):
    def wordcount(self, work: Work) -> Any:
        found = db.read_text(work.files("text")).map(str.split).flatten().map(str.lower)
        return dict(found.frequencies().compute())


class Cluster(Pool):
    @contextmanager
    def start(self, cores: int) -> Iterator[None]:
        from distributed import Client

        with Client(n_workers=cores, threads_per_worker=1, dashboard_address=None) as self.client:
            yield

    def tasks(self, work: Work) -> Any:
        return self.client.gather(self.client.map(nothing, range(work.tasks), pure=False))
