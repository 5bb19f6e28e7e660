"""A wrong argument is refused at the call, and the error shows the right form."""

import functools
import io
import operator
import re

import numpy as np
import pyarrow as pa
import pytest

import mapmill as mm

pytestmark = pytest.mark.usefixtures("cluster")

PAIRS = mm.from_pairs({"a": 1, "b": 2})
STEPS = {
    "map_values": PAIRS.map_values,
    "key_by": PAIRS.key_by,
    "filter": PAIRS.filter,
    "map_batches": PAIRS.map_batches,
    "combine": lambda fn: PAIRS.reduce(lambda key, values: 0, combine=fn),
    "sort_values": lambda fn: PAIRS.reduce(lambda key, values: 0, sort_values=fn),
    "partition_by": lambda fn: PAIRS.reduce("sum", partition_by=fn),
}
ALL_STEPS = STEPS | {"map": PAIRS.map, "reduce": PAIRS.reduce, "fold": lambda fn: PAIRS.fold(fn, 0)}


def generator(*arguments):
    yield arguments


class Yielding:
    def __call__(self, *arguments):
        yield arguments


class Awaiting:
    async def __call__(self, *arguments):
        pass


def three(a, b, c):
    pass


@pytest.mark.parametrize("step", STEPS)
def test_a_generator_is_refused_where_a_value_must_come_back(step):
    partials = functools.partial(generator, 1), functools.partial(Yielding(), 1)
    for fn in (generator, Yielding(), Yielding().__call__, functools.cache(generator), *partials):
        with pytest.raises(mm.UsageError, match=f"yields, but the function of {step} must"):
            STEPS[step](fn)


@pytest.mark.parametrize("step", ALL_STEPS)
def test_a_function_that_cannot_be_called_so_is_refused(step):
    for fn in (three, lambda: 0, functools.partial(three, c=1, b=1, a=1), lambda *values, needed: 0):
        with pytest.raises(mm.UsageError, match=rf"{step} calls its function as fn\(.*, but .* takes \("):
            ALL_STEPS[step](fn)
    with pytest.raises(mm.UsageError, match="async"):
        ALL_STEPS[step](Awaiting())
    with pytest.raises(mm.UsageError, match="function"):
        ALL_STEPS[step](7)


def test_functions_whose_signature_or_generator_is_hidden_still_work():
    def with_base(fn):
        @functools.wraps(fn)
        def wrapper(value):
            return list(fn(10, value))

        return wrapper

    @with_base
    def both(base, value):
        yield from (base, value)

    steps = PAIRS.map_values(both).map_values(operator.itemgetter(1)).map_values(str).map_values(str.strip)
    steps = steps.map_values(int).map_values(functools.partial(max, 0)).map_values(lambda v, by=2: v * by)
    assert steps.sort(np.True_).take(np.int64(2)) == [("b", 4), ("a", 2)]


@pytest.mark.parametrize(
    ("call", "advice"),
    [
        (lambda: PAIRS.sort(lambda value: value), "key_by(fn).sort()"),
        (lambda: PAIRS.reduce(list), "fn(key, values)"),
        (lambda: PAIRS.reduce(len), "reduce('count')"),
        (lambda: PAIRS.reduce(lambda key, values: 0, combine=max), "reduce('max')"),
        (lambda: PAIRS.reduce("sum", sort_values="day"), "sort_values=lambda"),
        (lambda: PAIRS.reduce("sum", partitions=2**31), "whole number"),
        (lambda: PAIRS.map(len), "fn(key, value)"),
        (lambda: PAIRS.take(np.array([1, 2])), "whole number"),
        (lambda: PAIRS.to_arrow(keys="x"), "keys must be True or False"),
        (lambda: PAIRS.write_text("out", overwrite="no"), "overwrite must be True or False"),
        (lambda: PAIRS.write_jsonl("out", keys=["id"]), "keys must be True or False"),
        (lambda: PAIRS.write_parquet("out", wait=5), "wait must be True or False"),
        (lambda: PAIRS.write_csv("out", raw="no"), "raw must be True or False"),
        (lambda: PAIRS.write_text(None), "a path is"),
        (lambda: PAIRS.write_sql("sqlite:///x.db", "t", keys="id"), "keys must be True or False"),
        (lambda: mm.from_pairs(pa.table({"a": [1, 2]})), "table.to_pylist()"),
        (lambda: mm.from_pairs(pa.record_batch({"a": [1, 2]})), "table.to_pylist()"),
        (lambda: mm.from_pairs(type("DataFrame", (dict,), {"__module__": "pandas.core"})()), '"records"'),
        (lambda: mm.from_pairs(type("DataFrame", (list,), {"__module__": "polars.frame"})()), "iter_rows"),
        (lambda: mm.from_pairs(dict), "a mapping or an iterable"),
        (lambda: mm.read_text("a", encoding=8), '"utf-8"'),
        (lambda: mm.read_files("a", encoding=""), '"utf-8"'),
        (lambda: mm.read_text(io.StringIO("a line")), "a path is"),
        (lambda: mm.read_csv("a", header=0), "skip_rows="),
        (lambda: mm.read_csv("a", types=[]), "must be a dict"),
        (lambda: mm.read_parquet("a", columns={"old": "new"}), "must be a list"),
        (lambda: mm.local(inline="no"), "inline must be True or False"),
        (lambda: mm.connect(50051), "127.0.0.1:50051"),
        (lambda: mm.connect("localhost", 50051), "HOST:PORT"),
        (lambda: mm.on_ray(4), "address must be text"),
    ],
)
def test_a_wrong_argument_is_refused_before_any_job(call, advice, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = mm.last_job()
    with pytest.raises(mm.UsageError, match=re.escape(advice)):
        call()
    assert mm.last_job() is before


def test_a_cluster_checks_its_arguments(cluster):
    with pytest.raises(mm.UsageError, match="job_id must be text"):
        cluster.job(7)
    with pytest.raises(mm.UsageError, match="wait must be True or False"):
        cluster.close(wait="no")
