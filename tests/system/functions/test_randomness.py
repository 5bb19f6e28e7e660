"""Random numbers that differ between tasks, and repeat between attempts."""

import random

import numpy as np
import pytest

import mapmill as mm
from tests.system.functions.small_jobs import numbers, once, values


def draw(_):
    return mm.rng().random()


class Model:
    def __init__(self):
        self.noise = np.random.RandomState(0)


@pytest.mark.parametrize(
    "make", [lambda: random.Random(42), lambda: np.random.default_rng(0), lambda: Model().noise]
)
def test_drawing_from_a_captured_generator_points_to_rng(embedded, make):
    generators = {"main": make()}
    with pytest.raises(mm.JobFailed, match=r"in generators\..*mm\.rng\(\)"):
        once(lambda _: generators["main"].random())


def test_holding_a_generator_is_fine_and_so_are_those_with_no_state_to_repeat(anywhere):
    model, system = Model(), random.SystemRandom()
    data = numbers(4).map_values(lambda n: (bool(model.noise), random.Random(n).random(), system.random()))
    assert len(set(values(data))) == 4


def test_draws_differ_between_tasks_and_pairs_and_follow_the_seed(anywhere):
    data = mm.from_pairs([(0, 0)] * 12, splits=4).map_values(draw)
    first = values(data)
    with mm.options(seed=1):
        second = values(data)
    assert len({*first, *second}) == 24
    assert values(data) == first


def test_a_retry_draws_the_same(embedded, tmp_path):
    def fail_once(number):
        if not (tmp_path / "first").exists():
            (tmp_path / "first").write_text(repr(number))
            raise TimeoutError
        return number

    assert values(numbers().map_values(draw).map_values(fail_once)) == [
        float((tmp_path / "first").read_text())
    ]


def test_different_steps_draw_independently(embedded):
    def more(before):
        return (*before, mm.rng().random())

    start = mm.from_pairs({0: ()})
    fused = start.map_values(more).map_values(more)
    rounds = start.map_values(more).cache().map_values(more).cache().map_values(more)
    assert len(set(values(fused)[0])) == 2 and len(set(values(rounds)[0])) == 3
    assert values(fused)[0] == values(rounds)[0][:2]
    assert len(set(values(start.union(start).map_values(more)))) == 2
    assert len(set(values(start.map_values(more).union(start.map_values(more))))) == 2
    by_key = numbers(9).reduce(lambda *_: draw(0), partitions=3)
    assert len(set(values(by_key))) == 9


def test_a_files_draws_do_not_depend_on_the_files_before_it(embedded, tmp_path):
    for name in "ab":
        (tmp_path / name).write_text("x" * 99 + "\n")
    with mm.options(split_size=100):
        both, alone = (values(mm.read_text(paths).map_values(draw)) for paths in (tmp_path, tmp_path / "b"))
    assert both[1:] == alone != both[:1]


def test_outside_a_job_there_is_a_generator_for_unit_tests():
    assert draw(0) != draw(0)


@pytest.mark.parametrize("seed", [-1, 1.5, "a"])
def test_a_seed_is_a_whole_number(seed):
    with pytest.raises(mm.UsageError, match="seed"):
        mm.options(seed=seed)
