"""A row of the table: one job, done with mapmill and done plainly."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, NamedTuple

import mapmill as mm
from benchmarks.wide.sources import lines

Pairs = Iterable[tuple[Any, Any]]
Mapper = Callable[[Any, Any], Pairs]


class Case(NamedTuple):
    folder: Path
    out: Path
    """A path at which nothing exists yet."""
    given: Any
    """What the row's `given` made."""

    def text(self) -> "mm.Dataset[str, str]":
        return mm.read_text(self.folder)

    def lines(self) -> Iterator[tuple[str, str]]:
        return lines(self.folder)

    def mapped(self, mapper: Mapper) -> Iterator[tuple[Any, Any]]:
        return (pair for path, line in self.lines() for pair in mapper(path, line))


class Row(NamedTuple):
    name: str
    mill: Callable[[Case], Any]
    plain: Callable[[Case], Any]
    near: str = "sum"
    """The ordinary row that is most like this one."""
    records: int = 1_000_000
    """At scale 1."""
    source: str = "sales"
    given: Callable[[Path], AbstractContextManager[Any]] = nullcontext
    """Makes, from the input's folder and before the clock starts, whatever else the job needs."""
    answer: Callable[[Case, Any], Any] = lambda _, result: result
    """Makes the two results comparable, after the clock stops."""
    embedded_only: bool = False
    least: float = 1
    """How many times as fast as the plain way it must be on large input."""


def totals(mapper: Mapper, pairs: Pairs) -> dict[Any, Any]:
    sums: dict[Any, Any] = defaultdict(int)
    for first, second in pairs:
        for key, value in mapper(first, second):
            sums[key] += value
    return sums


def groups(mapper: Mapper, pairs: Pairs) -> dict[Any, list[Any]]:
    lists = defaultdict(list)
    for first, second in pairs:
        for key, value in mapper(first, second):
            lists[key].append(value)
    return lists
