"""Functions that are wrong, odd or stateful."""

import os
import random
import subprocess
import sys
import threading
from dataclasses import dataclass
from datetime import datetime
from random import random as bound_random

import numpy as np
import pytest

import mapmill as mm
from tests.support.harness import run_script

pytestmark = pytest.mark.usefixtures("cluster")


@pytest.fixture
def five():
    return mm.from_pairs(enumerate(range(1, 6)), splits=1)


def test_a_failure_shows_the_traceback_the_file_the_line_and_the_record(tmp_path):
    def parse(line):
        return int(line)

    (tmp_path / "numbers.txt").write_text("1\n2\nx\n")
    with pytest.raises(mm.JobFailed) as failed:
        mm.read_text(tmp_path / "numbers.txt").map_values(parse).collect()
    text = str(failed.value)
    for part in (
        "test_user_code.py",
        "in parse",
        "return int(line)",
        "ValueError",
        "numbers.txt, line 3",
        "Record: 'x'",
    ):
        assert part in text
    assert "mapmill_worker" not in text


def test_a_failing_reducer_names_its_key():
    with pytest.raises(mm.JobFailed, match=r"(?s)ZeroDivisionError.*key 'zero'"):
        mm.from_pairs({"one": 1, "zero": 0, "two": 2}).reduce(lambda _, values: 1 / values[0]).collect()


@pytest.mark.parametrize("shuffled", [False, True])
def test_a_value_that_cannot_be_loaded_fails_with_its_own_traceback(five, shuffled):
    class Brittle:
        def __getstate__(self):
            return 1

        def __setstate__(self, state):
            raise RuntimeError("will not load")

    values = five.map_values(lambda _: Brittle())
    with pytest.raises(mm.JobFailed, match=r"(?s)__setstate__.*will not load"):
        (values.reduce(lambda _, found: len(found)) if shuffled else values).collect()


def test_an_exception_that_cannot_be_rebuilt_is_still_reported(five):
    class Picky(Exception):
        def __init__(self, one, other):
            super().__init__(f"{one} and {other}")

    def fail(_):
        raise Picky("this", "that")

    with pytest.raises(mm.JobFailed, match="Picky: this and that"):
        five.map_values(fail).collect()


@pytest.mark.parametrize("step", ["map", "map_values", "key_by", "filter", "reduce"])
def test_stop_iteration_never_shortens_the_result(five, step):
    def stop_at_three(*arguments):
        if arguments[-1] in (3, [3]):
            raise StopIteration
        return [(1, 1)] if step == "map" else 1

    with pytest.raises(mm.JobFailed, match="StopIteration"):
        getattr(five, step)(stop_at_three).collect()


def yields_text(key, value):
    yield "ab"


def yields_and_returns(key, value):
    yield key, value
    return [(key, value)]


@pytest.mark.parametrize("then", [lambda d: d, lambda d: d.map_values(str), lambda d: d.reduce("count")])
@pytest.mark.parametrize(
    "mapper",
    [lambda *_: ("ab", "cd"), yields_text, yields_and_returns, lambda *_: None, lambda *_: [(1, 2, 3)]],
)
def test_a_result_that_is_no_pairs_shows_the_right_form(five, mapper, then):
    with pytest.raises(mm.JobFailed, match="yield key, value"):
        then(five.map(mapper)).collect()


def test_a_reducer_that_returns_a_generator_is_an_error(five):
    with pytest.raises(mm.JobFailed, match="returned a generator"):
        five.reduce(lambda _, values: (value for value in values)).collect()


@pytest.mark.parametrize("wrap", [lambda box: box, lambda box: (0, box), lambda box: {"in": box}])
def test_a_value_is_kept_as_it_was_when_yielded(wrap):
    def refill(key, _):
        box = []
        value = wrap(box)
        for number in (1, 2, 3):
            box[:] = [number]
            yield key, value

    found = mm.from_pairs({"k": 0}).map(refill).reduce(lambda _, values: values).collect()
    assert found == [("k", [wrap([1]), wrap([2]), wrap([3])])]


def test_a_refilled_dict_is_kept_as_it_was_when_yielded():
    def refill(key, _):
        row = {}
        for number in range(3):
            row["n"] = number
            yield key, row

    assert [row["n"] for _, row in mm.from_pairs({"k": 0}).map(refill)] == [0, 1, 2]


def test_each_step_sees_its_own_rounds_variable():
    pairs = mm.from_pairs({0: ""})
    for letter in "abc":
        pairs = pairs.map_values(lambda text: text + letter)  # noqa: B023
    assert pairs.collect() == [(0, "abc")]


def test_values_keep_their_class_and_the_class_is_left_alone(five):
    calls = []

    @dataclass
    class Box:
        content: int

        def note(self):
            calls.append(self.content)

    note = Box.note
    boxes = five.map_values(Box).key_by(lambda _: 0).reduce(lambda _, found: found).to_dict()[0]
    assert boxes == [Box(n) for n in range(1, 6)]
    boxes[0].note()
    assert (Box.note, calls) == (note, [1])


@pytest.mark.parametrize("draw", [random.random, bound_random, np.random.random, lambda: random.random()])
def test_random_numbers_differ_between_tasks(draw):
    drawn = mm.from_pairs(enumerate(range(40)), splits=40).map_values(lambda _: draw())
    assert len({number for _, number in drawn}) == 40


def test_stdin_is_empty_and_child_processes_work():
    def look(_):
        return sys.stdin.read(), subprocess.check_output(["cat"]), subprocess.check_output(["echo", "hi"])

    assert mm.from_pairs({0: 0}).map_values(look).collect() == [(0, ("", b"", b"hi\n"))]


def test_an_action_inside_a_function_suggests_join(five):
    with pytest.raises(mm.UsageError, match="join"):
        five.map_values(lambda _: five.count())
    with pytest.raises(mm.JobFailed, match="join"):
        five.map_values(lambda _: mm.from_pairs({1: 1}).count()).collect()


def test_a_cached_function_of_the_script_runs_once_for_each_executor(tmp_path):
    done = run_script(
        tmp_path,
        """
        import functools
        import mapmill as mm

        @functools.cache
        def model():
            mm.increment("loads")
            return 10

        with mm.local(workers=1):
            print(mm.from_pairs(enumerate(range(8)), splits=8).map_values(lambda n: n * model()).count())
            print(mm.last_job().counters)
        """,
    )
    assert done.stdout == "8\n{'loads': 1}\n", done.stderr


def test_a_closure_a_value_and_an_error_of_ten_megabytes(five):
    large = os.urandom(5_000_000).hex()
    assert five.map_values(lambda n: large[n:]).reduce("max").top(1)[0][1] == max(
        large[n:] for n in range(1, 6)
    )

    def fail(_):
        raise ValueError("start" + large + "end")

    with pytest.raises(mm.JobFailed, match=r"(?s)ValueError: start.*end"):
        five.map_values(fail).collect()


def test_each_job_has_the_scripts_classes_as_they_are_then(tmp_path):
    (tmp_path / "animals.py").write_text("class Animal: pass")
    done = run_script(
        tmp_path,
        """
        import animals
        import mapmill as mm

        class Dog(animals.Animal):
            pass

        def look(dog):
            return isinstance(dog, animals.Animal), dog.legs

        with mm.local(workers=1):
            for Dog.legs in (4, 3):
                print(mm.from_pairs({0: 0}).map_values(lambda _: look(Dog())).to_dict()[0])
                print(mm.from_pairs({0: Dog()}).map_values(look).to_dict()[0])
        """,
    )
    assert done.stdout.splitlines() == ["(True, 4)"] * 2 + ["(True, 3)"] * 2, done.stderr


@pytest.mark.parametrize("steps", [60, 1200])
def test_a_loop_can_chain_any_number_of_steps(five, steps):
    for _ in range(steps // 2):
        five = five.map(lambda key, n: [(key, n + 1)]).map_values(lambda n: n + 1)
    assert five.collect() == [(key, key + 1 + steps) for key in range(5)]


def test_a_sum_of_numpy_durations_keeps_its_unit(five):
    total = five.key_by(bool).map_values(lambda n: np.timedelta64(n, "ns")).reduce("sum").to_dict()[True]
    assert repr(total) == repr(np.timedelta64(15, "ns"))


def test_tuples_nest_deeper_than_arrow_can():
    nested = ()
    for depth in range(100):
        nested = (nested, depth)
    pairs = mm.from_pairs([(nested, nested)] * 2)
    assert pairs.join(pairs).collect() == [(nested, (nested, nested))] * 4


def test_a_missing_time_groups_with_none():
    class NotATime(datetime):
        """As pandas has it."""

        def __ne__(self, other):
            return True

        def utcoffset(self):
            raise ValueError

    keys = [None, NotATime(1, 1, 1), np.datetime64("NaT", "s")]
    assert mm.from_pairs((key, 1) for key in keys).reduce("count").collect() == [(None, 3)]


def test_top_and_max_keep_what_a_value_shares_with_itself(cluster):
    def tangled(number):
        shared = {"n": number}
        return number, shared, shared

    values = mm.from_pairs(enumerate(range(20)), splits=1).map_values(tangled)
    found = [*values.top(8), *values.reduce("max").collect()]
    assert len(found) == 28 and all(left is right for _, (_, left, right) in found)


def test_an_object_whose_class_cannot_be_sent_is_a_bad_record(cluster):
    def locked(number):
        class Locked:
            lock = threading.Lock()

        return Locked() if number == 2 else number

    values = mm.from_pairs(enumerate(range(4))).map_values(locked)
    with pytest.raises(mm.JobFailed, match=r"(?s)cannot pickle.*Record: 2"):
        values.collect()
    with mm.options(skip_bad_records=1):
        assert values.to_dict() == {0: 0, 1: 1, 3: 3}


def test_a_class_inside_a_function_sees_the_globals(cluster):
    def kind_of_lock(_):
        class Holder:
            kind = threading.Lock.__name__

        return Holder.kind

    assert mm.from_pairs({0: 0}).map_values(kind_of_lock).to_dict() == {0: threading.Lock.__name__}
