"""Pieces stay small where a few keys or values are far larger than the average."""

import random
from collections import namedtuple
from itertools import chain
from types import SimpleNamespace

import pyarrow as pa
import pytest

import mapmill as mm
from mapmill_common.blocks.rows import all_values, for_shuffle, make_rows, slices
from mapmill_common.encoding.batch import BATCH_BYTES, Batch
from mapmill_common.encoding.gather import gather
from mapmill_common.proto.job_pb2 import Join
from mapmill_worker.shuffle.read import value_changes
from mapmill_worker.shuffle.read.buckets import detached
from mapmill_worker.shuffle.read.disk_values import DiskValues
from mapmill_worker.shuffle.read.join import join
from mapmill_worker.shuffle.write.bundles import bundled
from mapmill_worker.spill import Spill, SpillSpace

LARGE = "x" * 50_000
Named = namedtuple("Named", "text")


def rows_of(pairs):
    return for_shuffle(Batch(*map(list, zip(*pairs, strict=True))))


@pytest.mark.parametrize("wrap", [str, lambda text: (1, text), lambda text: [text]])
@pytest.mark.parametrize("pack", [lambda rows: rows, bundled])
def test_large_values_under_one_key_are_spread_over_slices(wrap, pack):
    rows = pack(rows_of([(n % 50, wrap("s")) for n in range(50_000)] + [(50, wrap(LARGE))] * 100))
    pieces = list(slices(rows, 128 << 10))
    assert max(piece.nbytes for piece in pieces) < 600_000
    assert pa.concat_arrays(list(map(all_values, pieces))) == all_values(rows)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ([(7, 0)] * 1000, [(n, LARGE if n == 7 else "s") for n in range(3000)]),
        ([(LARGE, 0)] * 10, [(LARGE + "y" * (n > 99), 0) for n in range(101)]),
    ],
    ids=["value", "key"],
)
def test_a_join_repeats_what_is_large_a_batch_at_a_time(tmp_path, left, right):
    attempt = SimpleNamespace(space=SpillSpace(str(tmp_path), 256 << 20), note_heaviest_key=lambda *_: None)
    batches = join([rows_of(left)], [rows_of(right)], Join.INNER, attempt)
    sizes = [(len(batch), batch.keys.nbytes + batch.values.nbytes) for batch in batches]
    assert sum(count for count, _ in sizes) == 1000
    assert max(size for _, size in sizes) < 10 << 20


@pytest.mark.parametrize("wrap", [Named, lambda text: frozenset([text])])
@pytest.mark.parametrize("shuffled", [False, True])
def test_large_keys_of_any_kind_make_short_batches(wrap, shuffled):
    batches = gather([(wrap(LARGE), 0)] * 300, shuffled)
    assert max(map(len, batches)) * len(LARGE) < 2 * BATCH_BYTES


@pytest.mark.parametrize(
    "pair",
    [
        (LARGE, 0),
        ((1, LARGE), 0),
        (LARGE.encode(), 0),
        (0, 1 << 8 * len(LARGE)),
        (0, {"n": 1 << 8 * len(LARGE)}),
    ],
    ids=["text", "tuple", "bytes", "integer", "field"],
)
@pytest.mark.parametrize("every", [1, 2])
def test_large_keys_and_integers_after_many_small_ones_make_short_batches(pair, every):
    pairs = [("s", 1)] * 20_000 + [pair, ("s", 1)][:every] * 2000
    batches = [list(zip(batch.keys, batch.values, strict=True)) for batch in gather(pairs, True)]
    assert max(batch.count(pair) for batch in batches) < 200
    assert list(chain.from_iterable(batches)) == pairs


@pytest.mark.parametrize("wrap", [lambda text: [text, text], lambda text: [[text], [text]]])
def test_large_values_in_lists_of_a_fixed_size_are_spread_over_slices(wrap):
    lists = pa.array([wrap("s")] * 50_000 + [wrap(LARGE)] * 50)
    rows = make_rows(value=lists.cast(pa.list_(lists.type.value_type, 2)))
    assert max(piece.nbytes for piece in slices(rows[1:], 128 << 10)) < 600_000


def test_one_value_on_disk_is_loaded_without_its_large_neighbours(tmp_path, monkeypatch):
    expected = [*map(str, range(3000)), *(f"{n}{LARGE}" for n in range(100))]
    spill = Spill(SpillSpace(str(tmp_path), 256 << 20))
    spill.write([rows_of([(0, "of another key")])])
    values = DiskValues(spill, spill.write([rows_of(enumerate(expected))]))
    loaded = []
    monkeypatch.setattr(
        value_changes, "to_python", lambda page: loaded.append(page.nbytes) or page.to_pylist()
    )
    for row in 0, 2999, 3000, -1:
        loaded.clear()
        assert values[row] == expected[row]
        assert sum(loaded) < BATCH_BYTES
    assert list(reversed(values)) == expected[::-1]


def test_dicts_that_are_small_only_as_columns_stay_on_disk(cluster):
    row = dict.fromkeys(map(str, range(40)), True)
    rows = mm.from_pairs({0: 0}).map(lambda *_: [(0, row)] * 30_000)
    found = rows.reduce(lambda _, values: (type(values) is list, len(values), values[-1]), sort_values=len)
    assert found.collect() == [(0, (False, 30_000, row))]


@pytest.mark.parametrize("descending", [False, True])
def test_keys_longer_than_their_samples_are_sorted(cluster, tmp_path, descending):
    pairs = [(f"{n % 7}{'k' * (250 + n % 10)}{n % 13}", n) for n in range(60_000)]
    mm.from_pairs(pairs).sort(descending).write_text(tmp_path / "out")
    parts = [part.read_text().splitlines() for part in sorted((tmp_path / "out").glob("part-*"))]
    assert len(parts) > 1
    pairs.sort(key=lambda pair: pair[0], reverse=descending)
    assert [line for part in parts for line in part] == [f"{key}\t{n}" for key, n in pairs]


def test_a_short_slice_of_a_run_keeps_none_of_its_block_in_memory():
    block = rows_of([(n, "x" * 100) for n in range(1000)])
    (piece,) = detached(iter([block[995:], block[:5]]))
    assert piece["key"].to_pylist() == [*range(995, 1000), *range(5)]
    assert piece.get_total_buffer_size() < block.nbytes // 50


def test_alike_runs_give_even_ranges(cluster, tmp_path):
    def lines(task, count):
        dice = random.Random(task)
        return [(dice.random(), "x" * 1000) for _ in range(count)]

    mm.from_pairs(enumerate([2000] * 16), splits=16).map(lines).sort().write_text(tmp_path / "out")
    sizes = [part.stat().st_size for part in (tmp_path / "out").glob("part-*")]
    assert len(sizes) == 8 and max(sizes) < 1.05 * min(sizes)
