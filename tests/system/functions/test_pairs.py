"""Each pair is as it was yielded, so `cache()` never changes an answer."""

import dataclasses
import re
import sys

import numpy as np
import pytest

import mapmill as mm
from tests.system.functions.small_jobs import numbers, values


@dataclasses.dataclass
class Box:
    content: object


def add_to(items):
    items[0] += 1


SHAPES = {
    "dict": (lambda: {0: 0}, lambda value: value),
    "list": (lambda: [0], lambda value: value),
    "array": (lambda: np.zeros(1), lambda value: value),
    "nested": (lambda: ({"in": [0]},), lambda value: value[0]["in"]),
    "object": (lambda: Box([0]), lambda value: value.content),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_a_step_cannot_change_a_value_that_another_pair_holds_too(embedded, shape):
    make, inside = SHAPES[shape]
    shared = make()

    def twice(key, _):
        return [(key, make())] * 2

    for data in (numbers().map(twice), numbers(2, splits=1).map_values(lambda _: shared)):
        assert values(data.map_values(lambda value: add_to(inside(value)) or inside(value)[0])) == [1, 1]


def test_a_step_cannot_change_a_value_that_a_later_step_has_kept(embedded):
    kept = []

    def refill(key, _):
        row = Box(0)
        for row.content in (1, 2):
            yield key, row

    data = numbers().map(refill).map_values(lambda row: kept.append(row) or [each.content for each in kept])
    assert values(data) == [[1], [1, 2]]


def test_a_key_that_is_part_of_its_value_stays_as_it_was(embedded):
    data = mm.from_pairs({0: [[0]]}).key_by(lambda value: value[0]).map_values(lambda value: add_to(value[0]))
    assert data.collect() == [([0], None)]


def test_what_cannot_be_pickled_still_passes_between_fused_steps(embedded):
    matches = mm.from_pairs({0: "ab"}).map(lambda key, text: [(key, re.match("a", text))])
    assert values(matches.map_values(lambda match: match.end())) == [1]


class Missing:
    pass


@pytest.mark.parametrize("make", [object, Missing, lambda: dataclasses.MISSING])
def test_a_sentinel_is_itself_in_every_step_and_in_the_result(anywhere, make):
    missing = make()
    marked = numbers(40, splits=1).map_values(lambda _: missing)
    for data in (marked, marked.cache(), marked.sort(), mm.from_pairs({0: missing})):
        assert set(values(data.map_values(lambda value: value is missing))) == {True}
    assert values(marked)[0] is missing


@pytest.mark.parametrize("missing", [Box("none"), [], "not there"])
def test_any_other_comparison_by_identity_between_steps_is_refused(missing):
    marked = numbers().map_values(lambda _: missing)
    with pytest.raises(mm.UsageError, match=r"compares missing by identity.*object\(\)"):
        marked.filter(lambda _, value: value is not missing)


def test_within_one_step_any_identity_holds(embedded):
    missing = Box("none")

    def is_new(n):
        return {}.get(n, missing) is missing

    assert values(numbers().map_values(is_new).map_values(is_new)) == [True]


def test_the_order_of_a_set_is_the_same_on_every_executor():
    """On Python 3.11 the hash of None is its address, which the docs say."""
    filler = None if sys.version_info >= (3, 12) else 0
    data = mm.from_pairs((0, (letter, filler)) for letter in "abcdefghij").reduce(
        lambda _, found: list(set(found))
    )
    orders = []
    for _ in range(2):
        with mm.local(workers=1):
            orders.append(values(data))
    assert orders[0] == orders[1]
