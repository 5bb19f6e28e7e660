"""A function that changes values on disk gets what a list would give, or an error."""

import pickle
import weakref
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from enum import Enum
from typing import NamedTuple

import numpy as np
import pytest

import mapmill as mm
from mapmill_common.blocks.rows import from_batch
from mapmill_common.encoding.gather import gather
from mapmill_worker.shuffle.read import disk_values, value_changes
from mapmill_worker.spill import Spill, SpillSpace

COUNT = 300


@dataclass
class Row:
    n: object


@dataclass(slots=True)
class Slotted:
    n: int


class Point(NamedTuple):
    n: object


class Colour(Enum):
    RED = 1


def rename(row):
    row["m" if "n" in row else "n"] = row.popitem()[1]


# How to make a value, how to find the part of it to change, and how to change that.
KINDS = {
    "dict": (lambda n: {"n": n}, lambda row: row, lambda row: row.update(n=row["n"] + 1)),
    "retyped": (lambda n: {"n": n}, lambda row: row, lambda row: row.update(n=float(row["n"]))),
    "renamed": (lambda n: {"n": n}, lambda row: row, rename),
    "nested": (lambda n: {"a": {"b": [n]}}, lambda row: row["a"]["b"], lambda part: part.append(0)),
    "in a tuple": (lambda n: (n, {n}), lambda row: row[1], lambda part: part.add(-1)),
    "in a named tuple": (lambda n: Point([n]), lambda row: row.n, lambda part: part.append(0)),
    "object": (Row, lambda row: row, lambda row: setattr(row, "n", row.n + 1)),
    "by vars": (Row, vars, lambda fields: fields.update(n=-1)),
    "in an object": (lambda n: Row([n]), lambda row: row.n, lambda part: part.append(0)),
    "slots": (Slotted, lambda row: row, lambda row: setattr(row, "n", row.n + 1)),
    "array": (lambda n: {"a": np.array([n])}, lambda row: row["a"], lambda part: part.fill(-1)),
}


@pytest.fixture
def space(tmp_path, monkeypatch):
    monkeypatch.setattr(disk_values, "_PAGE_ROWS", 8)
    return SpillSpace(str(tmp_path), 0)


def on_disk(values, space):
    spill = Spill(space)
    return disk_values.DiskValues(spill, spill.write(map(from_batch, gather((0, v) for v in values))))


def shown(values):
    return list(map(repr, values))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "walk",
    [
        iter,
        reversed,
        lambda values: (values[at] for at in range(len(values))),
        lambda values: (value for at in range(0, len(values), 7) for value in values[at : at + 7]),
    ],
)
def test_one_pass_may_change_values_but_reading_them_again_is_an_error(space, kind, walk):
    make, part, change = KINDS[kind]

    def changed(values):
        return [change(part(value)) or repr(value) for value in walk(values)]

    values = on_disk(map(make, range(COUNT)), space)
    assert shown(values) == shown(values) == shown(map(make, range(COUNT)))
    assert changed(values) == changed(list(map(make, range(COUNT))))
    for read in (list, pickle.dumps, lambda values: values[COUNT // 2], lambda values: values[::3]):
        with pytest.raises(mm.UsageError, match=r"300 values are on disk.*list\(values\)"):
            read(values)


def through_an_index(values, part, change):
    change(part(values[0]))
    return shown(values)


def parts_held_and_changed_later(values, part, change):
    held = [part(value) for value in values][::50]
    shown(values)
    for one in held:
        change(one)
    return shown(values)


def one_held_through_a_changing_loop(values, part, change):
    middle = next(value for at, value in enumerate(values) if at == 100)
    return [change(part(value)) or repr(middle) for value in values]


def looking_back(values, part, change):
    return [change(part(value)) or repr(values[max(0, at - 1)]) for at, value in enumerate(values)]


def copied_to_a_list(values, part, change):
    rows = list(values)
    for row in rows:
        change(part(row))
    return shown(rows) + shown(values)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "habit",
    [
        through_an_index,
        parts_held_and_changed_later,
        one_held_through_a_changing_loop,
        looking_back,
        copied_to_a_list,
    ],
)
def test_a_value_that_is_still_in_use_is_as_in_a_list(space, kind, habit):
    make, *how = KINDS[kind]
    assert habit(on_disk(map(make, range(COUNT)), space), *how) == habit(list(map(make, range(COUNT))), *how)


def test_sorted_values_are_watched_too(space, monkeypatch):
    monkeypatch.setattr(disk_values, "LARGE_GROUP_BYTES", 100)
    values = on_disk(({"n": -n} for n in range(COUNT)), space).sorted(lambda row: row["n"], space)
    assert [row.pop("n") for row in values] == list(range(1 - COUNT, 1))
    with pytest.raises(mm.UsageError, match="on disk"):
        list(values)


def test_values_that_are_let_go_leave_memory(space):
    alive, kept = weakref.WeakValueDictionary(), []
    for at, row in enumerate(on_disk((Row([n]) for n in range(3000)), space)):
        alive[at], row.shared = row, kept
        kept += row.n if at % 100 else [row.n]
        assert len(alive) < 120


@pytest.mark.parametrize(
    "make",
    [float, str, Decimal, Point, lambda n: (n, datetime(2024, 1, 1)), lambda n: Colour.RED, np.float32],
)
def test_what_cannot_change_is_not_watched(space, make, monkeypatch):
    monkeypatch.delattr(value_changes, "_Loan")
    monkeypatch.delattr(value_changes, "_FlatLoan")
    assert list(on_disk(map(make, range(COUNT)), space)) == list(map(make, range(COUNT)))


def test_reducers_and_combiners_fail_rather_than_lose_changes(cluster):
    def mark_and_return(key, rows):
        for row in rows:
            row["seen"] = True
        return rows

    def mark_and_yield(key, rows):
        for row in rows:
            row["seen"] = True
            yield key, row

    rows = mm.from_pairs({"k": 20_000}).map(lambda key, n: ((key, {"text": "x" * 1000}) for _ in range(n)))
    assert rows.reduce(mark_and_yield).filter(lambda _, row: row["seen"]).count() == 20_000
    with pytest.raises(mm.JobFailed, match=r"(?s)values are on disk.*key 'k'"):
        rows.reduce(mark_and_return).count()
    narrow = dict.fromkeys("abcdefghijklmnopqrst", True)
    rows = mm.from_pairs({"k": 40_000}).map(lambda key, n: ((key, narrow) for _ in range(n)))
    with pytest.raises(mm.JobFailed, match="values are on disk"):
        rows.reduce(lambda key, rows: len(rows), combine=mark_and_return).count()
