"""Random jobs over mixed keys and values, against a model in plain Python."""

import random
import sys
from collections import namedtuple
from dataclasses import make_dataclass
from datetime import date
from decimal import Decimal

import pytest

import mapmill as mm

Point = namedtuple("Point", "x y")
Sale = make_dataclass("Sale", ["cents"], namespace={"__module__": __name__})
KINDS = (type(None), (int, float, Decimal), str, bytes, date, tuple)
KEYS = [
    lambda r: r.randrange(-5, 30),
    lambda r: r.choice([2**53, 2**53 + 1, -(2**63), 2**63 - 1]),
    lambda r: r.choice([1.0, True, -0.0, 2.5, Decimal("2.5"), 2**64]),
    lambda r: "".join(r.choices("ab\0é", k=r.randrange(4))),
    lambda r: "a shared beginning " * r.choice([1, 3]) + str(r.randrange(20)),
    lambda r: r.randbytes(r.randrange(2)),
    lambda r: r.choice([None, date(2020, 1, 1), "\udc80"]),
    lambda r: (r.randrange(3), r.choice("xy")),
    lambda r: r.choice([(), (None,), Point(1, "x"), (1.0, "x"), ((1,), 2)]),
]
VALUES = [
    lambda r: r.randrange(100),
    lambda r: r.random(),
    lambda r: r.choice([1] * 40 + [127, 128, -129, 2**15, -(2**31) - 1]),
    lambda r: r.choice([None, True, 2**70, 1, b"b"]),
    lambda r: r.choice([7, 7.0, -0.0, 0, 1e300, float("inf"), 1 - 2**53] * 9 + [2**53 + 1, 10**400]),
    lambda r: r.choice([1] * 60 + [True, 1.0, 2, None, "1"]),
    lambda r: "é" * r.randrange(100),
    lambda r: (r.randrange(9), r.choice(["t", None])),
    lambda r: [r.randrange(9)] * r.randrange(3),
    lambda r: {"a": r.randrange(9), "b": "t"},
    lambda r: {"a": r.choice([1] * 30 + [None, "t"]), "\0b": (date.max, (b"",))},
    lambda r: r.choice([{"a": 1, "b": 2}] * 30 + [{"b": 2, "a": 1}, {"a": 1}, {"b": 2}, {"\udc80": 1}]),
    lambda r: Point(r.randrange(9), r.choice(["t"] * 30 + [None, 0.5])),
    lambda r: Sale(r.choice([1] * 30 + [2**70, [1]])),
    lambda r: r.choice([{}, {"b": 1, "a": [2]}, {"a": None}, {1: 2}, Point(0, [1]), (), ([],)]),
]


def rank(key):
    kind = next(place for place, kinds in enumerate(KINDS) if isinstance(key, kinds))
    return kind, tuple(map(rank, key)) if isinstance(key, tuple) else 0 if key is None else key


def groups(pairs):
    found = {}
    for key, value in pairs:
        found.setdefault(key, []).append(value)
    return found


def in_order(pairs, descending=False):
    return sorted(pairs, key=lambda pair: rank(pair[0]), reverse=descending)


def joined(left, right, how):
    lefts, rights = groups(left), groups(right)
    keys = [
        key for key in lefts | rights if how == "outer" or (key in lefts and (how == "left" or key in rights))
    ]
    return [(k, (a, b)) for k in keys for a in lefts.get(k, [None]) for b in rights.get(k, [None])]


def size(value):
    return len(repr(value))


def twice(key, value):
    yield key, value
    yield size(value) % 5, key


def each(key, values):
    for value in values[:2]:
        yield key, (len(values), value)


def random_pairs(r, most):
    keys, values = (r.sample(makers, r.choice([1, 1, 2, 4])) for makers in (KEYS, VALUES))
    pairs = [(r.choice(keys)(r), r.choice(values)(r)) for _ in range(r.randrange(most))]
    return mm.from_pairs(pairs, splits=r.choice([None, 1, 3])), pairs


def random_step(r, data, pairs, most):
    """A shuffle's partitions may come in any order, so a sort follows each."""
    shape = {"partitions": r.choice([None, 1, 3]), "partition_by": r.choice([None, lambda key: rank(key)[0]])}
    sizes = [(key, size(value)) for key, value in pairs]
    match r.randrange(15):
        case 0:
            return data.map(twice), [new for pair in pairs for new in twice(*pair)]
        case 1:
            return data.map_values(lambda value: [value]), [(key, [value]) for key, value in pairs]
        case 2:
            return data.key_by(size), [(size(value), value) for _, value in pairs]
        case 3:
            return data.filter(lambda _, v: size(v) % 3), [pair for pair in pairs if size(pair[1]) % 3]
        case 4:
            return data.enumerate(), list(enumerate(value for _, value in pairs))
        case 5:
            descending = r.random() < 0.5
            return data.sort(descending), in_order(pairs, descending)
        case 6:
            other, more = random_pairs(r, most)
            return data.union(other), pairs + more
        case 7:
            return data.cache(), pairs
        case 8:
            numbers = data.map_values(size).key_by(lambda n: -n)
            return numbers.map_batches(lambda k, v: (v, k), size=7), [(n, -n) for _, n in sizes]
        case 9:
            folds = {"sum": sum, "count": len, "min": min, "max": max, "mean": lambda v: sum(v) / len(v)}
            name = r.choice(list(folds))
            data = data.map_values(size).reduce(name, **shape)
            pairs = [(key, folds[name](values)) for key, values in groups(sizes).items()]
        case 10:
            by = r.choice([False, size])
            data = data.reduce(lambda _, values: list(values), sort_values=by, **shape)
            pairs = [(key, sorted(values, key=by) if by else values) for key, values in groups(pairs).items()]
        case 11:
            data = data.reduce(each, **shape)
            pairs = [new for group in groups(pairs).items() for new in each(*group)]
        case 12:
            data = data.map_values(size).reduce(lambda _, v: sum(v), combine=lambda _, v: sum(v), **shape)
            pairs = [(key, sum(values)) for key, values in groups(sizes).items()]
        case _:
            how = r.choice(["inner", "left", "outer"])
            other, more = random_pairs(r, 12)
            if r.random() < 0.3 and len(pairs) < 60:
                other, more = data, pairs
            data, pairs = data.join(other, how), joined(pairs, more, how)
    return data.sort(), in_order(pairs)


def check_random_job(seed, most):
    r = random.Random(seed)
    data, pairs = random_pairs(r, most)
    for _ in range(r.randrange(1, 5)):
        data, pairs = random_step(r, data, pairs, most)
    # As text, so that 1, 1.0 and True differ, as do a tuple and a named one.
    assert list(map(repr, data.collect())) == list(map(repr, pairs))
    match r.randrange(3):
        case 0:
            assert data.count() == len(pairs)
        case 1:
            assert repr(data.take(5)) == repr(pairs[:5])
        case 2:
            best = sorted(in_order((key, size(value)) for key, value in pairs), key=lambda pair: -pair[1])
            assert repr(data.map_values(size).top(4)) == repr(best[:4])


@pytest.mark.parametrize("seed", range(100))
def test_a_random_job_agrees_with_the_model(cluster, seed):
    check_random_job(seed, most=200)


@pytest.fixture(scope="module")
def cramped():
    """A cluster in this process, with sizes so small that a thousand pairs spill, merge and overflow."""
    sizes = {"WINDOW_BYTES": 6000, "SLICE_BYTES": 2000, "LARGE_GROUP_BYTES": 3000, "FAN_IN": 3}
    sizes |= {
        "_AGGREGATE_BYTES": 6000,
        "_FEW_ROWS": 4,
        "_BUNDLE_BYTES": 400,
        "GATHER_ROWS": 50,
        "BLOCK_BYTES": 1000,
        "RUN_BLOCK_BYTES": 500,
        "SAMPLES_PER_RUN": 4,
        "SAMPLE_BYTES": 21,
        "_BATCH_BYTES": 500,
    }
    with pytest.MonkeyPatch.context() as patch, mm.local(inline=True, memory="256MB") as inline:
        mm.from_pairs({0: 0}).sort().collect()
        engine = [module for name, module in sys.modules.items() if name.startswith("mapmill_")]
        for name, small in sizes.items():
            holders = [module for module in engine if name in vars(module)]
            assert holders, name
            for module in holders:
                patch.setattr(module, name, small)
        yield inline


@pytest.mark.parametrize("seed", range(100, 140))
def test_a_random_job_agrees_with_the_model_when_nothing_fits(cramped, seed):
    check_random_job(seed, most=1500)
