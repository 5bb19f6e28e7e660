"""A lost file reruns its task and everything downstream."""

from mapmill_common.proto import job_pb2 as pb
from mapmill_master.scheduler.outbox import Audit
from mapmill_master.scheduler.policy.recovery import MAX_LOSSES
from tests.master.jobs import FUNCTION, done, map_job, map_reduce_job, missed, reducer, source
from tests.master.rig import Rig, path_of, result_paths


def names(tasks):
    return [(task.attempt.stage, task.attempt.task) for task in tasks]


def test_finished_and_running_reducers_run_again_and_a_stale_report_changes_nothing():
    rig = Rig("a", "b")
    rig.submit(map_reduce_job(2, 3))
    maps = rig.run("a", 2)
    rig.run("a", 1, counters={"n": 100})
    running = rig.pull("b")
    rig.report("a", missed(rig.pull("a"), path_of(maps[1])))
    assert rig.stopped() == [running.attempt.number]
    again = rig.run("a", 1)
    rig.report("b", done(running))
    again += rig.run("a", counters={"n": 1})
    assert names(again) == [(0, 1), (1, 0), (1, 1), (1, 2)]
    assert again[1].partition.inputs[0].attempts == [maps[0].attempt.number, again[0].attempt.number]
    assert result_paths(rig.status()) == list(map(path_of, again[1:])) and rig.status().counters["n"] == 3


def test_row_ranges_are_cut_again_but_buckets_are_grouped_once():
    rig = Rig("a")
    reader = pb.Stage(stored={"stages": [1]}, steps=[{"map": FUNCTION}], to_store={})
    rig.submit(pb.Job(id="job", stages=[source(1, to_shuffle={}), reducer(0), reader]))
    (first,) = rig.run("a", 1, buckets=[1, 500], bucket_bytes=[10, 10])
    reduces = rig.run("a", 2, rows=1)
    assert [stage.tasks for stage in rig.status().stages] == [1, 2, 2]
    rig.event(rig.scheduler.files_lost, "job", [path_of(first)], "gone")
    rig.restart()
    rig.join("a")
    rig.run("a", 1, buckets=[7], bucket_bytes=[10])
    again = rig.run("a", 2, rows=3)
    assert [task.partition.end_bucket for task in (*reduces, *again)] == [500, 1024] * 2
    assert [stage.tasks for stage in rig.status().stages] == [1, 2, 6]


def test_one_loss_makes_the_master_look_for_more():
    rig = Rig("a")
    rig.submit(map_reduce_job(3, 1))
    paths = list(map(path_of, rig.run("a", 3)))
    rig.report("a", missed(rig.pull("a"), paths[0]))
    assert rig.decided(Audit) == [Audit("job", paths)]
    rig.event(rig.scheduler.files_lost, "job", paths, "gone")
    assert names(rig.run("a")) == [(0, 0), (0, 1), (0, 2), (1, 0)]


def test_a_file_that_is_always_lost_ends_the_job():
    rig = Rig("a")
    rig.submit(map_reduce_job(1, 1))
    for _ in range(MAX_LOSSES + 1):
        (writer,) = rig.run("a", 1)
        rig.report("a", missed(rig.pull("a"), path_of(writer)))
    assert "task 0 of stage 0 was lost 6 times" in rig.status().error


def test_a_lost_upload_or_earlier_result_fails_the_job():
    rig = Rig("a")
    rig.submit(map_job())
    rig.report("a", missed(rig.pull("a"), ".mapmill/cluster/uploads/abc"))
    assert "uploads/abc, which this job cannot recompute" in rig.status().error
