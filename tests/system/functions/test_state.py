"""Each task starts from the state that its step captured."""

import collections
import contextvars
import dataclasses
import functools
import os
import threading
import types

import numpy as np
import pytest

import mapmill as mm
from tests.system.functions.small_jobs import numbers, once, values


@dataclasses.dataclass(slots=True)
class Slotted:
    count: int = 0


class Plain:
    count = 0


def bump(holder):
    holder.count += 1
    return holder.count


CHANGES = {
    "list": (list, lambda held: held.append(0) or len(held)),
    "set": (set, lambda held: held.add(object()) or len(held)),
    "filled set": (lambda: {-1}, lambda held: held.add(len(held)) or len(held) - 1),
    "nested": (lambda: {"a": ([],)}, lambda held: held["a"][0].append(0) or len(held["a"][0])),
    "counter": (collections.Counter, lambda held: held.update("a") or held["a"]),
    "deque": (lambda: collections.deque([0], 1), lambda held: held.append(held[0] + 1) or held[0]),
    "order": (
        lambda: collections.OrderedDict({0: 0, 1: 0, 2: 0}),
        lambda held: held.move_to_end(next(iter(held))) or next(iter(held)),
    ),
    "array": (lambda: np.zeros(1, int), lambda held: int(np.add(held, 1, out=held)[0])),
    "iterator": (lambda: iter(range(1, 99)), next),
    "bytes": (bytearray, lambda held: held.append(0) or len(held)),
    "object": (Plain, bump),
    "slots": (Slotted, bump),
    "class": (lambda: type("Local", (Plain,), {}), bump),
    "namespace": (lambda: types.SimpleNamespace(count=0), bump),
    "thread local": (threading.local, lambda held: vars(held).setdefault("count", 0) * 0 + bump(held)),
    "context": (
        lambda: contextvars.ContextVar("n", default=0),
        lambda held: held.set(held.get() + 1) and held.get(),
    ),
}


@pytest.mark.parametrize("kind", CHANGES)
def test_a_task_keeps_its_changes_and_the_next_has_none_of_them(embedded, kind):
    make, change = CHANGES[kind]
    held = make()
    assert values(numbers(6, splits=3).map_values(lambda _: change(held))) == [1, 2] * 3


def test_a_retry_has_nothing_of_the_attempt_that_failed(anywhere, tmp_path):
    seen = set()

    def is_new(_, number):
        if number == 6 and not (tmp_path / "failed").exists():
            (tmp_path / "failed").touch()
            raise TimeoutError
        return number not in seen and not seen.add(number)

    assert numbers(10, splits=1).filter(is_new).count() == 10
    assert not seen


def test_each_step_has_the_class_attribute_of_its_own_moment(anywhere):
    class Config:
        pass

    data = numbers()
    for Config.factor in (2, 3, 5):
        data = data.map_values(lambda n: n * Config.factor)
    del Config.factor
    assert values(data.map_values(lambda n: (n, hasattr(Config, "factor")))) == [(30, False)]


def test_a_method_sees_the_moment_of_the_step_that_calls_it(anywhere):
    class Price:
        tax = 1

        def gross(self):
            return 10 + self.tax

    prices = numbers().map_values(lambda _: Price())
    sources = prices, prices.cache(), prices.submit().result(), mm.from_pairs({0: Price()})
    Price.tax = 2
    assert [values(source.map_values(lambda price: price.gross())) for source in sources] == [[12]] * 4


def test_fused_steps_each_count_for_themselves(anywhere):
    calls = 0

    def counted(before, remembered=[]):  # noqa: B006
        nonlocal calls
        calls += 1
        remembered.append(0)
        counted.total = getattr(counted, "total", 0) + 1
        return [*before, calls, len(remembered), counted.total]

    twice = mm.from_pairs([(0, []), (0, [])], splits=1).map_values(counted).map_values(counted)
    assert values(twice) == [[1] * 6, [2] * 6]


def test_a_combiner_and_a_batch_function_take_turns_too(embedded):
    def times(factor):
        Scale.factor = factor
        return Scale

    class Scale:
        pass

    times(2)
    data = numbers(3, splits=1).key_by(lambda _: Scale.factor)
    times(10)
    data = data.map_batches(lambda keys, found: (keys, found.to_numpy() * Scale.factor))
    times(100)
    found = data.reduce(lambda _, found: found, combine=lambda _, found: sum(found) + Scale.factor)
    assert found.collect() == [(2, [160])]


class Table(dict):
    def __setstate__(self, _):
        mm.increment("loads")


def test_a_table_that_stays_the_same_is_loaded_once_beside_state_that_changes(anywhere):
    table, weights, seen = Table(a=[1]), np.ones(9), set()
    table.state = 1
    data = numbers(5).map_values(lambda n: seen.add(n) or table["a"][0] + len(seen) + weights[0])
    assert values(data) == [3] * 5
    assert mm.last_job().counters == {"loads": 1}


def test_a_cache_outlasts_tasks_and_steps_but_not_a_job(anywhere):
    @functools.cache
    def model():
        mm.increment("loads")
        return 2

    data = numbers(4).map_values(lambda n: n * model()).reduce(lambda _, found: found[0] * model())
    for _ in range(2):
        assert sorted(values(data)) == [4, 8, 12, 16]
        assert mm.last_job().counters == {"loads": 1}


def test_steps_share_no_cache_of_a_function_that_sees_other_values(embedded):
    @functools.cache
    def rate():
        return current

    data = numbers()
    for current in (2, 3):  # noqa: B007
        data = data.map_values(lambda n: n * rate())
    assert values(data) == [6]


def test_what_a_cached_set_up_does_is_there_in_each_task(embedded):
    table = {}

    @functools.cache
    def fill():
        table["a"] = 1

    @functools.cache
    def set_up():
        mm.increment("set-ups")
        os.environ["SHOP_MODE"] = "fast"

    data = numbers(3).map_values(
        lambda _: fill() or set_up() or (table.get("a"), os.environ.get("SHOP_MODE"))
    )
    assert values(data) == [(1, "fast")] * 3
    assert mm.last_job().counters == {"set-ups": 1}


def test_a_cached_function_may_call_itself(embedded):
    @functools.cache
    def fibonacci(n):
        return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

    assert once(fibonacci, 200) == fibonacci(200)


def test_seven_jobs_at_once_each_load_a_model_once(embedded, tmp_path):
    @functools.cache
    def model():
        mm.increment("loads")

    def wait_for_all(_):
        while not (tmp_path / "submitted").exists():
            os.sched_yield()
        model()

    jobs = [numbers(20).map_values(wait_for_all).submit() for _ in range(7)]
    (tmp_path / "submitted").touch()
    assert [job.wait().counters for job in jobs] == [{"loads": 1}] * 7


def test_a_cached_model_goes_when_its_job_has_ended(embedded, tmp_path):
    class Model:
        def __del__(self):
            (tmp_path / "freed").touch()

    model = functools.cache(lambda: Model())
    numbers().map_values(lambda _: bool(model())).count()
    assert once(lambda _: (tmp_path / "freed").exists())


def test_a_long_chain_of_calls_can_be_captured(embedded):
    function = abs
    for _ in range(300):
        function = (lambda inner: lambda n: inner(n) + 1)(function)
    assert once(function) == 301


def test_a_variable_that_cannot_be_sent_is_named():
    guard = {"lock": threading.Lock()}
    with pytest.raises(mm.UsageError, match=r"uses guard: cannot pickle.*lock.*functools.cache"):
        numbers().map_values(lambda _: guard)


def test_variables_that_share_an_object_go_on_sharing_it(embedded):
    inner = []
    outer = {"inner": inner}
    data = numbers(2).map_values(lambda n: inner.append(n) or outer["inner"])
    assert values(data) == [[1], [2]]
