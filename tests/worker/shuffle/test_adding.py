"""`"sum"` gives what `+` gives, at a cost in step with the input."""

import copy
import operator
import random
from collections import Counter, deque, namedtuple
from functools import reduce

import pytest

import mapmill as mm
from mapmill_worker.shuffle import exact_sum

Sale = namedtuple("Sale", "cents items")


@pytest.mark.parametrize("name", ["sum", "mean"])
@pytest.mark.parametrize("values", [[(10, 1), (20, 1)], [(10, 1)], [Sale(10, 1)] * 5, [()]])
def test_tuples_are_refused_with_the_right_form(cluster, name, values):
    with pytest.raises(mm.JobFailed, match=r"key 'k'.*is a tuple.*zip\(\*values\)"):
        mm.from_pairs(("k", value) for value in values).reduce(name).collect()


def test_a_tuple_with_its_own_addition_is_added(cluster):
    class Vector(tuple):
        def __add__(self, other):
            return Vector(map(operator.add, self, other))

    assert mm.from_pairs([("k", Vector((10, 1)))] * 3).reduce("sum").to_dict() == {"k": (30, 3)}


class Tags(list):
    pass


@pytest.mark.parametrize(
    "make",
    [
        lambda draw: [draw(0, 9)] * draw(0, 2),
        lambda draw: (list, Tags)[draw(0, 1)]([draw(0, 9)]),
        lambda draw: deque([draw(0, 9)], maxlen=5),
        lambda draw: bytearray([draw(0, 9)]),
        lambda draw: Counter({draw(0, 5): draw(-3, 3) for _ in range(3)}),
    ],
)
def test_the_total_is_that_of_plus_and_no_value_changes(make):
    draw = random.Random(0).randint
    for count in range(1, 30):
        values = [make(draw) for _ in range(count)] * 2
        before = copy.deepcopy(values)
        total, expected = exact_sum.total_of(values), reduce(operator.add, before)
        assert (type(total), total, list(total)) == (type(expected), expected, list(expected))
        assert repr(values) == repr(before)


@pytest.mark.parametrize("kind", [list, Counter])
def test_a_growing_total_is_copied_once(kind, monkeypatch):
    copied = []
    monkeypatch.setattr(exact_sum, "add", lambda total, value: copied.append(len(total)) or total + value)
    assert len(exact_sum.total_of([kind([number]) for number in range(1000)])) == 1000
    assert copied == [1]


def test_a_counter_is_not_looked_through_for_each_value():
    comparisons = []

    class Count(int):
        def __gt__(self, other):
            comparisons.append(other)
            return int(self) > other

    exact_sum.total_of([Counter({number: Count(1)}) for number in range(1000)])
    assert len(comparisons) <= 1000
