"""What groups with what, in which order, and what the built-in reducers make of it."""

import math
from collections import namedtuple
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from enum import IntEnum
from fractions import Fraction
from uuid import UUID

import numpy as np
import pytest

import mapmill as mm
from tests.support.harness import RealCluster, read_folder

pytestmark = pytest.mark.usefixtures("cluster")

Point = namedtuple("Point", "x y")
NOON = datetime(2024, 1, 1, 12, tzinfo=UTC)
NAN = float("nan")


class Level(IntEnum):
    ONE = 1


def counted(keys, reducer):
    """Each key in a split of its own, so that every column takes that key's own form."""
    return mm.from_pairs([(key, 1) for key in keys], splits=len(keys)).reduce(reducer, partitions=5).collect()


@pytest.mark.parametrize("reducer", ["count", lambda _, values: len(values)])
@pytest.mark.parametrize(
    "keys",
    [
        [1, 1.0, True, Decimal("1.00"), np.int8(1), np.float32(1), Level.ONE],
        [NAN, float("nan"), Decimal("NaN"), np.float64("nan")],
        [-0.0, 0.0, 0, False],
        [2**70, float(2**70), Decimal(2**70)],
        [Point(1, "a"), (1.0, "a"), (True, np.str_("a"))],
        [NOON, NOON.astimezone(timezone(timedelta(hours=9)))],
        [frozenset({1, "a"}), frozenset({"a", 1.0})],
        ["a" * 100, np.str_("a" * 100)],
    ],
    ids=lambda keys: type(keys[0]).__name__,
)
def test_equal_keys_are_one_group_and_the_first_stands_for_it(keys, reducer):
    assert repr(counted(keys, reducer)) == repr([(keys[0], len(keys))])


IN_ORDER = [
    *(None, -math.inf, -(2**70), -1, 0, Decimal("0.1"), 0.1, 2**53, 2**53 + 1, 10**400, math.inf, NAN),
    *("", "\0", "A", "a", "a\0", "e", "é", "\ud800", "\U0001f600", b"", b"a", date(1999, 1, 1)),
    *(datetime(1970, 1, 1), datetime(2030, 1, 1), NOON, UUID(int=0), UUID(int=5)),
    *((), (None,), ("a",), ("a", None), ("a", 1), ("a\0",), frozenset(), frozenset({1})),
]


@pytest.mark.parametrize("splits", [1, len(IN_ORDER)])
def test_keys_of_every_kind_stay_apart_and_sort(splits):
    pairs = mm.from_pairs([(key, 1) for key in IN_ORDER[1::2] + IN_ORDER[::2]], splits=splits)
    assert repr([key for key, _ in pairs.sort()]) == repr(IN_ORDER)
    assert repr([key for key, _ in pairs.sort(descending=True)]) == repr(IN_ORDER[::-1])
    assert repr(pairs.reduce("sum", partitions=1).collect()) == repr([(key, 1) for key in IN_ORDER])


@pytest.mark.parametrize("key", [[1], {"a": 1}, Fraction(1, 3), ("a", [1])], ids=repr)
def test_any_other_key_is_refused_by_its_type(key):
    with pytest.raises(mm.JobFailed, match=r"type (list|dict|Fraction) .* use a tuple"):
        mm.from_pairs([(0, 0)]).map(lambda *_: [(key, 1)]).reduce("sum").collect()


def reduced(name, values):
    answers = {
        repr(mm.from_pairs([("k", value) for value in values], splits=splits).reduce(name).to_dict()["k"])
        for splits in (1, len(values))
    }
    assert len(answers) == 1
    return answers.pop()


@pytest.mark.parametrize(
    ("name", "values", "answer"),
    [
        ("count", [1, None, 3], 3),
        ("sum", [2**62] * 4, 2**64),
        ("sum", [np.int8(100)] * 3, 300),
        ("sum", [True, True], 2),
        ("sum", [True], 1),
        ("sum", [1, 2.5], 3.5),
        ("sum", [Decimal("0.1")] * 3, Decimal("0.3")),
        ("sum", [1.0, NAN], NAN),
        ("min", [1.0, NAN, 0], NAN),
        ("max", [NAN, 2.0], NAN),
        ("max", [2**63, 5], 2**63),
        ("min", ["b", "a"], "a"),
        ("max", [(1, "a"), (2, "b")], (2, "b")),
        ("mean", [1, 2], 1.5),
        ("mean", [2**62] * 4, float(2**62)),
    ],
)
def test_built_in_reducers_are_exact(name, values, answer):
    assert reduced(name, values) == repr(answer)


@pytest.mark.parametrize("name", ["sum", "min", "max", "mean"])
def test_none_is_an_error_that_names_the_key(name):
    with pytest.raises(mm.JobFailed, match=r"key 'k'.*None"):
        reduced(name, [1, None])


def test_top_breaks_ties_by_key_and_puts_nan_last():
    pairs = mm.from_pairs({"n": NAN, "b": 2, "z": 1, "a": 2})
    assert [key for key, _ in pairs.top(9)] == ["a", "b", "z", "n"]


def test_workers_with_other_hash_seeds_and_locales_agree(tmp_path):
    keys = ["even", "odd", None, ("a", None), "a", "A", "é", "e"]
    with RealCluster(tmp_path) as real:
        for seed, language in ((1, "C"), (2, "C.UTF-8")):
            real.add_worker(PYTHONHASHSEED=seed, LANG=language, LC_ALL=language)
        real.wait_for_workers(2)
        with real.connect():
            found = mm.from_pairs([(key, 1) for key in keys * 30], splits=60).reduce("sum").to_dict()
    assert found == dict.fromkeys(keys, 30)


def test_float_sums_and_set_orders_are_the_same_for_any_workers_and_memory(tmp_path):
    def numbers(start, _):
        return [(n % 7, 1 / (n + 1)) for n in range(start, start + 2000)]

    def distinct(_, values):
        return str(list({f"{value:.4f}" for value in values}))

    pairs = mm.from_pairs(dict.fromkeys(range(0, 100_000, 2000))).map(numbers)
    for workers, memory in ((1, "256MB"), (3, "2GB")):
        with mm.local(workers=workers, memory=memory):
            pairs.reduce("sum").union(pairs.reduce(distinct)).write_text(tmp_path / memory)
    assert read_folder(tmp_path / "256MB") == read_folder(tmp_path / "2GB")
