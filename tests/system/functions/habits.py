"""Seeded scripts from a stock of habits, and the answer that plain Python gives for them.

`python habits.py FOLDER PLACE SEED...` runs each script and prints its answer.
"""

import copy
import decimal
import os
import pickle
import random
import runpy
import sys
import textwrap
from pathlib import Path

MODULE = """
import functools, threading
RATE, calls, seen, guard = 1, 0, set(), threading.Lock()
class Rules:
    fee = 0
    history = []
    @classmethod
    def charge(cls, n):
        cls.history.append(n)
        return n + cls.fee + len(cls.history)
def convert(row):
    global calls
    with guard:
        calls += 1
    row.n = row.n * RATE + calls
    return row
def is_new(key, row):
    return row.n % 7 not in seen and not seen.add(row.n % 7) or key % 2
@functools.cache
def offset():
    return RATE + 100
"""
PRELUDE = """
import dataclasses, decimal, functools, os, typing
import shop
from shop import Rules, convert
Cents = typing.NewType("Cents", int)
MISSING, factor, total, table = object(), 1, 0, {"log": []}
@dataclasses.dataclass(slots={slots})
class Row:
    n: Cents
    notes: list = dataclasses.field(default_factory=list)
    bonus: typing.ClassVar[int] = 0
    def paid(self) -> "Row":
        return Row(self.n + self.bonus + factor, self.notes)
def counting(function):
    @functools.wraps(function)
    def wrapper(row):
        wrapper.calls += 1
        return Row(function(row).n + wrapper.calls)
    wrapper.calls = 0
    return wrapper
def running(row: Row):
    global total
    total += row.n
    return Row(total % 1000, row.notes)
def make_adder():
    count = 0
    def add(row):
        nonlocal count
        count += 1
        return Row(row.n + count, row.notes)
    return add
def twice(key, row):
    yield key, row
    yield key + 1, row
def refill(key, row):
    for row.n in (row.n, row.n + 1):
        yield key, row
def noted(row):
    row.notes.append(len(row.notes))
    return row
def remembering(row, last=[]):
    last.append(row)
    return Row(row.n + last[0].n + len(last[0].notes))
def logged(row):
    table["log"].append(row.n)
    return Row(sum(table["log"]) % 1000)
def flaky(row):
    if len(table["log"]) % 3 == 2 and may_fail and not os.path.exists(flag):
        open(flag, "w").close()
        raise TimeoutError
    return logged(row)
def coarser(row):
    decimal.getcontext().prec = 2 + row.n % 3
    return row
adder, counted = make_adder(), counting(lambda row: row.paid())
data = source([(key, Row(key * 3)) for key in range(5)])
"""
STEPS = [
    *(f"map_values({name})" for name in "convert shop.convert running adder counted noted".split()),  # noqa: SIM905
    *(f"map_values({name})" for name in "remembering logged flaky coarser".split()),  # noqa: SIM905
    "map(twice)",
    "map(refill)",
    "filter(shop.is_new)",
    "map_values(lambda row: row.paid())",
    "map_values(lambda row: Row(row.n * factor + shop.RATE))",
    "map_values(lambda row: Row(Rules.charge(row.n)))",
    "map_values(lambda row: Row(row.n + shop.offset()))",
    "map_values(lambda row: Row(int(decimal.Decimal(row.n * 1001) / 3)))",
    "map_values(lambda row: Row(row.n, [MISSING]))",
    "map_values(lambda row: Row(row.n + any(note is MISSING for note in row.notes)))",
    "key_by(lambda row: (row.n + factor) % 3)",
    "reduce(lambda key, rows: running(Row(sum(row.n for row in rows))), partitions=1)",
]
CHANGES = [
    "shop.RATE = {n}",
    "Rules.fee = {n}",
    "Row.bonus = {n}",
    "factor = {n}",
    "shop.seen.add({n})",
    "table['log'].append({n})",
    "decimal.getcontext().prec = {n} + 1",
    "adder(Row(0)), counted(Row(0)), running(Row({n})), convert(Row(0))",
    "Row.paid = lambda row: Row(row.n + {n})",
]


def script(seed):
    chance = random.Random(seed)
    lines = [PRELUDE.replace("{slots}", str(chance.random() < 0.5))]
    for _ in range(chance.randint(3, 7)):
        lines += (
            change.format(n=chance.randint(2, 6)) for change in chance.sample(CHANGES, chance.randint(0, 3))
        )
        lines.append(f"data = between(data.{chance.choice(STEPS)})")
    lines += [change.format(n=9) for change in CHANGES]
    return "\n".join([*lines, "print([(key, row.n, len(row.notes)) for key, row in data.collect()])"])


class Plain:
    """Calls each function at the moment of its step, in a fork, so that the script keeps its state."""

    def __init__(self, pairs):
        self.pairs = pairs

    def map(self, function, pairs=None):
        missing = sys.modules["__main__"].MISSING
        reading, writing = os.pipe()
        if not (child := os.fork()):
            given = (copy.deepcopy(pair, {id(missing): missing}) for pair in pairs or self.pairs)
            found = [copy.deepcopy(new, {id(missing): missing}) for pair in given for new in function(*pair)]
            with open(writing, "wb") as file:
                _Pickler(file).dump(found)
            os._exit(0)
        os.close(writing)
        with open(reading, "rb") as file:
            found = _Unpickler(file).load()
        os.waitpid(child, 0)
        return Plain(found)

    def map_values(self, function):
        return self.map(lambda key, value: [(key, function(value))])

    def key_by(self, function):
        return self.map(lambda _, value: [(function(value), value)])

    def filter(self, function):
        return self.map(lambda key, value: [(key, value)] if function(key, value) else [])

    def reduce(self, function, partitions):
        groups = [
            (key, [row for other, row in self.pairs if other == key]) for key in sorted(dict(self.pairs))
        ]
        return self.map(lambda key, rows: [(key, function(key, rows))], groups)

    def collect(self):
        return self.pairs


class _Pickler(pickle.Pickler):
    def persistent_id(self, value):
        return "missing" if type(value) is object else None


class _Unpickler(pickle.Unpickler):
    def persistent_load(self, _):
        return sys.modules["__main__"].MISSING


def run_scripts(folder, seeds, name, **given):
    for seed in seeds:
        sys.modules.pop("shop", None)
        path = Path(folder, f"script_{seed}.py")
        path.write_text(script(seed))
        with decimal.localcontext():
            runpy.run_path(str(path), given | {"flag": f"{path}.{name}.failed"}, "__main__")


def main(folder, place, *seeds):
    Path(folder, "shop.py").write_text(textwrap.dedent(MODULE))
    sys.path.insert(0, folder)
    seeds = list(map(int, seeds))
    if place == "plain":
        run_scripts(folder, seeds, place, source=Plain, between=lambda data: data, may_fail=False)
        return
    import mapmill as mm

    cluster = (
        mm.connect(os.environ["MAPMILL_MASTER"]) if place == "real" else mm.local(1, inline=place == "inline")
    )
    # One task for each stage, since a task's state starts afresh.
    with cluster, mm.options(split_size="1GB"):
        for name, between in (("fused", lambda data: data), ("cached", mm.Dataset.cache)):
            source = lambda pairs: mm.from_pairs(pairs, splits=1)  # noqa: E731
            run_scripts(folder, seeds, place + name, source=source, between=between, may_fail=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
