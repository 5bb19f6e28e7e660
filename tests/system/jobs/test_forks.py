"""A dataset that several steps of one job read."""

import random

import pytest

import mapmill as mm

pytestmark = pytest.mark.usefixtures("cluster")


def draw(_):
    mm.increment("draws")
    return random.random()


@pytest.fixture
def numbers():
    return mm.from_pairs(enumerate(range(300)), splits=3)


@pytest.mark.parametrize("step", [lambda d: d.map_values(draw), lambda d: d.reduce(lambda *_: draw(0))])
def test_a_split_by_chance_loses_and_doubles_nothing(numbers, step):
    drawn = step(numbers)
    halves = drawn.filter(lambda _, chance: chance < 0.5).union(drawn.filter(lambda _, chance: chance >= 0.5))
    assert sorted(key for key, _ in halves) == list(range(300))
    assert mm.last_job().counters == {"draws": 300}


@pytest.mark.parametrize(
    "other", [lambda d: d, lambda d: d.reduce("max"), lambda d: d.sort().map_values(abs)]
)
def test_both_sides_of_a_join_have_the_same_draws(numbers, other):
    drawn = numbers.map_values(draw)
    assert [left - right for _, (left, right) in drawn.join(other(drawn))] == [0] * 300


def test_a_fork_keeps_the_order_and_the_number_of_parts(numbers, tmp_path):
    doubled = numbers.map_values(lambda n: 2 * n)
    doubled.union(doubled).write_text(tmp_path / "out", keys=False)
    parts = sorted((tmp_path / "out").glob("part-*"))
    assert len(parts) == 6
    assert "".join(part.read_text() for part in parts).split() == [str(2 * n) for n in range(300)] * 2


def test_a_chain_of_diamonds_grows_in_step_with_the_script():
    data = mm.from_pairs(enumerate(range(10)), splits=1)
    for _ in range(20):
        data = (
            data.filter(lambda _, n: n % 2)
            .map_values(lambda n: n + 1)
            .union(data.filter(lambda _, n: not n % 2))
        )
    assert data.to_dict() == {n: n + n % 2 for n in range(10)}
    assert len(mm.last_job().status().stages) == 40


def test_a_source_that_two_steps_read_is_not_stored_for_them(numbers):
    assert numbers.map_values(abs).union(numbers.map_values(str)).count() == 600
    assert len(mm.last_job().status().stages) == 2
