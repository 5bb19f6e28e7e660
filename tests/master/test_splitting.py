"""Splits cover their input exactly once, in order, and their number follows the stated rules."""

from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mapmill_common.limits import FINE_BUCKETS
from mapmill_common.proto import job_pb2 as pb
from mapmill_common.proto.task_pb2 import Task
from mapmill_master.refusals import PastLimit
from mapmill_master.splitting.buckets import group_buckets
from mapmill_master.splitting.files import FileSplits
from mapmill_master.splitting.rows import RowFile, RowSplits
from tests.master.jobs import FUNCTION, done, reducer, source
from tests.master.rig import Rig

MB = 1 << 20
SUM = pb.Function(builtin="sum")
seeded = settings(derandomize=True, max_examples=60, deadline=None, database=None)


def tasks_of(splits):
    tasks = [Task() for _ in splits.sizes]
    for index, task in enumerate(tasks):
        splits.describe(index, task)
    return tasks


def file_splits(sizes, split_size=0, ending=".txt"):
    files = [pb.InputFile(location=f"/{n}{ending}", size=size) for n, size in enumerate(sizes)]
    return FileSplits(pb.FileInput(files=files), split_size)


@seeded
@given(st.lists(st.integers(0, 200), max_size=30), st.sampled_from([0, 1, 7, 64, 20_000]))
def test_file_splits_cover_every_byte_once_in_order(sizes, split_size):
    ranges = [part for task in tasks_of(file_splits(sizes, split_size)) for part in task.files.ranges]
    covered = [(part.file.location, at) for part in ranges for at in range(part.start, part.end)]
    assert covered == [(f"/{n}.txt", at) for n, size in enumerate(sizes) for at in range(size)]
    assert len({part.file.location for part in ranges}) == len(sizes)


@pytest.mark.parametrize(
    ("sizes", "ending", "tasks"),
    [
        ([], ".txt", 1),
        ([160], ".txt", 16),
        ([10] * 2000, ".txt", 16),
        ([1024 * MB], ".txt", 64),
        ([99 * MB] * 2, ".gz", 2),
    ],
)
def test_how_many_tasks_files_make(sizes, ending, tasks):
    assert len(file_splits(sizes, ending=ending).sizes) == tasks


def test_too_many_splits_are_refused_before_they_are_made():
    with pytest.raises(PastLimit, match="split_size"):
        file_splits([1 << 40], split_size=1)


def row_splits(files, split_size=0, function=True, **stored):
    stage = pb.Stage(stored=stored, steps=[{"map": FUNCTION}] * function)
    return RowSplits(stage, [RowFile(str(n), rows, size) for n, (rows, size) in enumerate(files)], split_size)


@seeded
@given(
    st.lists(st.tuples(st.integers(0, 30), st.integers(0, 40 * MB)), max_size=8),
    st.sampled_from(
        [{}, {"splits": 7}, {"split_size": 1}, {"layout": "AS_WRITTEN"}, {"layout": "SINGLE_TASK"}]
    ),
)
def test_row_splits_cover_every_row_once_in_order(files, options):
    covered = []
    tasks = tasks_of(row_splits(files, **options))
    for task in tasks:
        assert task.WhichOneof("split") == "rows" and task.rows.first_position == len(covered)
        covered += [(part.blob.path, row) for part in task.rows.ranges for row in range(part.start, part.end)]
    assert tasks and covered == [(str(n), row) for n, (rows, _) in enumerate(files) for row in range(rows)]


@pytest.mark.parametrize(
    ("files", "options", "tasks"),
    [
        ([(3, 30)], {}, 3),
        ([(1000, 30)], {}, 16),
        ([(1000, 30)], {"function": False}, 1),
        ([(1000, 3 * MB)], {"function": False}, 3),
        ([(1000, 320 * MB)], {}, 20),
        ([(1000, 1000)], {"split_size": 100}, 10),
        ([(2, 20)], {"splits": 5}, 5),
        ([(2, 20), (0, 0), (9, 90)], {"layout": "AS_WRITTEN"}, 3),
        ([], {}, 1),
    ],
)
def test_how_many_tasks_stored_pairs_make(files, options, tasks):
    assert len(row_splits(files, **options).sizes) == tasks


@seeded
@given(st.dictionaries(st.integers(0, FINE_BUCKETS - 1), st.integers(1, 1 << 25), min_size=1, max_size=40))
def test_every_group_of_buckets_holds_pairs_and_together_they_cover_all(sizes):
    ends = group_buckets(reducer(0), [sizes.get(bucket, 0) for bucket in range(FINE_BUCKETS)])
    assert ends[-1] == FINE_BUCKETS
    assert all(any(first <= bucket < end for bucket in sizes) for first, end in pairwise([0, *ends]))
    total = sum(sizes.values())
    assert len(ends) == min(len(sizes), max(8, min(32, -(-total // (14 * MB))), -(-total // (28 * MB))))


@pytest.mark.parametrize(
    ("function", "each", "tasks"),
    [
        (FUNCTION, 1, 8),
        (SUM, 1, 1),
        (SUM, 4096, 4),
        (SUM, MB * 7 // 8, 32),
        (SUM, MB * 7 // 2, 128),
        (FUNCTION, 0, 1),
    ],
)
def test_even_buckets_make_even_groups(function, each, tasks):
    ends = group_buckets(reducer(0, function=function), [each] * FINE_BUCKETS)
    assert ends == [FINE_BUCKETS * (n + 1) // tasks for n in range(tasks)]


def test_a_total_sort_takes_its_task_count_from_the_bytes_and_empty_maps_are_attempt_zero():
    rig = Rig("a")
    sort = pb.Stage(shuffle={"stages": [0], "sort": {"total": True}}, to_store={})
    rig.submit(pb.Job(id="job", stages=[source(2, to_shuffle={"ordered": True}), sort]))
    rig.run("a", 1, rows=0, bytes=0)
    (full,) = rig.run("a", 1, rows=1000, bytes=80 * MB, buckets=[0], bucket_bytes=[140 * MB])
    assignment = rig.assignment("a")
    assert assignment.plan.task_count == 10 and assignment.tasks[0].partition.end_bucket == 0
    assert assignment.tasks[0].partition.inputs[0].attempts == [0, full.attempt.number]


def test_a_reader_gets_the_distinct_summaries_in_task_order():
    rig = Rig("a")
    reader = pb.Stage(stored={"stages": [0]}, to_parts={})
    rig.submit(pb.Job(id="job", stages=[source(3, to_store={"parts": {}}), reader]))
    tasks = [rig.pull("a") for _ in range(3)]
    rig.report("a", done(tasks[1], summary=b"y"), done(tasks[2], summary=b"x"), done(tasks[0], summary=b"x"))
    assert rig.assignment("a").plan.summaries == [b"x", b"y"]
