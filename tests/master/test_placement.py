"""Which slot gets which tasks."""

import pytest

from mapmill_common.cache_names import CHUNK_BYTES, chunk_name, rows_name
from mapmill_common.proto import job_pb2 as pb
from mapmill_common.splits import TASK_BYTES
from mapmill_master.refusals import Refusal
from mapmill_master.scheduler.policy import placement
from tests.master.jobs import done, failed, handed_back, map_job, map_reduce_job, reducer, source
from tests.master.rig import Rig, path_of, result_paths


def test_equal_jobs_share_the_slots_and_a_higher_priority_takes_them_all():
    rig = Rig("a")
    rig.submit(map_job(100, id="long"))
    rig.pull("a"), rig.pull("a")
    rig.submit(map_job(100, id="other"))
    assert [rig.pull("a").attempt.job_id for _ in range(4)] == ["other", "other", "long", "other"]
    rig.submit(map_job(3, id="urgent", options={"priority": 1}))
    assert [rig.pull("a").attempt.job_id for _ in range(4)] == ["urgent"] * 3 + ["long"]


def test_one_slot_takes_turns_between_jobs():
    rig = Rig("a")
    rig.submit(map_job(100, id="long"))
    rig.submit(map_job(2, id="tiny"))
    rig.run("a", 4)
    assert rig.state("tiny") == "SUCCEEDED"


def test_cancelling_stops_attempts_at_once():
    rig = Rig("a")
    rig.submit(map_job(5))
    task = rig.pull("a")
    rig.event(rig.scheduler.cancel, "job")
    assert (rig.state(), rig.stopped(), rig.pull("a")) == ("CANCELLED", [task.attempt.number], None)


def test_short_tasks_come_several_at_a_time_and_leave_a_part_for_other_slots():
    rig = Rig("a", "b")
    rig.submit(map_job(101))
    batch = rig.report("a", done(rig.pull("a"), seconds=0.002), pull=True).tasks
    assert len(batch) == 10
    quick = [done(task, seconds=0.00001) for task in batch[:8]]
    batch = rig.report("a", *quick, *map(handed_back, batch[8:]), pull=True).tasks
    assert [task.attempt.task for task in batch] == list(range(9, 9 + 46))


def test_a_job_never_meets_a_worker_of_another_python():
    rig = Rig()
    rig.submit(map_job(code={"python_version": "3.12"}))
    rig.join("old", python_version="3.11")
    assert rig.pull("old") is None and "3.12" in rig.status().waiting_for
    with pytest.raises(Refusal, match=r"Python 3\.11.*PYTHON_VERSION=3\.12 docker compose up --build"):
        rig.submit(map_job(id="second", code={"python_version": "3.12"}))
    rig.join("new", python_version="3.12")
    assert rig.pull("old") is None and rig.pull("new")


def test_tasks_go_to_the_holder_of_their_input_but_wait_only_briefly():
    rig = Rig("stranger")
    all_but_the_first_split = range(TASK_BYTES, 16 * TASK_BYTES, CHUNK_BYTES)
    rig.join("holder", cached=[chunk_name("s3://b/f", "v", offset) for offset in all_but_the_first_split])
    file = pb.InputFile(location="s3://b/f", size=16 * TASK_BYTES, version="v")
    rig.submit(pb.Job(id="job", stages=[pb.Stage(files={"files": [file]}, to_store={})]))
    assert [rig.pull(worker).attempt.task for worker in ("holder", "stranger")] == [1, 0]
    poll = rig.poll("stranger")
    rig.wait(0.5)
    assert poll not in rig.answers
    rig.wait(0.5)
    assert rig.answers[poll].tasks


def test_reduce_tasks_that_list_many_maps_leave_a_few_at_each_tick(monkeypatch):
    monkeypatch.setattr(placement, "ENTRIES_PER_TICK", 30)
    rig = Rig("a")
    rig.submit(map_reduce_job(maps=20, partitions=5))
    rig.run("a", 20)
    rig.wait(0.5)
    polls = [rig.poll("a") for _ in range(5)]
    for served in (2, 4, 5):
        assert sum(poll in rig.answers for poll in polls) == served
        rig.wait(0.5)


def test_stored_rows_make_a_holder_until_they_are_evicted():
    rig = Rig("a", "b")
    rig.submit(map_job(id="first"))
    task = rig.pull("a")
    name = rows_name(path_of(task), 0)
    rig.report("a", done(task), cached=[name])
    rig.submit(pb.Job(id="second", stages=[pb.Stage(stored={"job_id": "first"}, to_store={})]))
    assert rig.pull("b") is None and rig.pull("a")
    rig.beat("a", evicted=[name])
    rig.submit(pb.Job(id="third", stages=[pb.Stage(stored={"job_id": "first"}, to_store={})]))
    assert rig.pull("b")


def pull_all(rig):
    return list(iter(lambda: rig.pull("a"), None))


def test_a_limit_runs_tasks_in_growing_steps_until_the_leading_ones_hold_enough():
    rig = Rig("a")
    rig.submit(map_job(100, limit=3))
    for size in (1, 4):
        step = pull_all(rig)
        assert [task.limit for task in step] == [3] * size
        rig.report("a", *(done(task, rows=0) for task in step))
    step = pull_all(rig)
    assert len(step) == 16
    rig.report("a", done(step[3], rows=3, counters={"n": 1}), done(step[1], rows=2))
    assert rig.state() == "RUNNING"
    rig.report("a", done(step[0], rows=1))
    assert result_paths(rig.status()) == [path_of(step[0]), path_of(step[1])]
    assert len(rig.stopped()) == 13 and not rig.status().counters


@pytest.mark.parametrize(("rows", "state"), [(1, "SUCCEEDED"), (0, "FAILED")])
def test_under_a_limit_a_failure_counts_only_if_its_pairs_are_needed(rows, state):
    rig = Rig("a")
    rig.submit(map_job(3, limit=1, options={"max_attempts": 1}))
    rig.run("a", 1, rows=0)
    second, third = pull_all(rig)
    rig.report("a", failed(third))
    assert rig.state() == "RUNNING"
    rig.report("a", done(second, rows=rows))
    assert rig.state() == state


def test_under_a_limit_later_result_stages_and_their_input_wait():
    rig = Rig("a")
    stages = [source(1, to_shuffle={}), reducer(0), source(1)]
    rig.submit(pb.Job(id="job", stages=stages, result_stages=[2, 1], limit=2))
    (first,) = pull_all(rig)
    rig.report("a", done(first))
    assert [task.attempt.stage for task in (first, *rig.run("a"))] == [2, 0, 1]
    rig.submit(map_job(id="nothing", limit=0))
    assert rig.state("nothing") == "SUCCEEDED"


def test_a_chain_of_thousands_of_stages_is_planned_without_recursion():
    rig = Rig("a")
    stages = [source(1), *(pb.Stage(stored={"stages": [n]}, to_store={}) for n in range(3000))]
    rig.submit(pb.Job(id="job", stages=stages))
    first = rig.run("a", 3)[0]
    rig.event(rig.scheduler.files_lost, "job", [path_of(first)], "gone")
    assert rig.pull("a").attempt.stage == 0


def test_tasks_with_little_input_come_together_from_the_start(monkeypatch):
    monkeypatch.undo()
    rig = Rig("a", "b")
    rig.submit(map_job(tasks=8))
    assert [len(rig.assignment(worker).tasks) for worker in "ab"] == [4, 4]
