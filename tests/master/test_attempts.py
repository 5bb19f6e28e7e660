"""One attempt wins, whatever happens to the others."""

import pytest

from mapmill_common.proto import job_pb2 as pb
from mapmill_common.proto.task_pb2 import Failure
from mapmill_master.monitor.view import MasterView
from mapmill_master.refusals import Unknown
from mapmill_master.scheduler.outbox import Dismiss
from mapmill_master.scheduler.policy.recovery import MAX_LOST_WORKERS
from tests.master.jobs import done, failed, handed_back, map_job, source
from tests.master.rig import Rig, path_of, result_paths


def test_a_repeated_report_counts_once():
    rig = Rig("a")
    rig.submit(map_job(2))
    report = done(rig.pull("a"), counters={"n": 5})
    rig.report("a", report, report)
    rig.report("a", report)
    assert (rig.status().stages[0].done, rig.status().counters["n"]) == (1, 5)


def test_a_lost_workers_task_goes_to_a_waiting_slot_and_its_late_report_changes_nothing():
    rig = Rig("a", "b")
    rig.submit(map_job())
    first, poll = rig.pull("a"), rig.poll("b")
    rig.lose("a")
    (second,) = rig.answers[poll].tasks
    rig.join("a", holding=[first])
    assert rig.stopped() == [first.attempt.number]
    rig.report("a", done(first, counters={"n": 100}))
    rig.report("b", done(second, counters={"n": 1}))
    assert result_paths(rig.status()) == [path_of(second)]
    assert (rig.status().counters["n"], rig.status().stages[0].lost_attempts) == (1, 1)


def test_a_silent_worker_is_given_up_after_six_seconds():
    rig = Rig("a", "b")
    rig.submit(map_job())
    rig.pull("a")
    rig.wait(5.5, silent="a")
    assert rig.pull("b") is None
    rig.wait(1, silent="a")
    assert rig.decided(Dismiss) == [Dismiss("a")] and rig.pull("b")
    with pytest.raises(Unknown):
        rig.poll("a")


def test_a_paused_master_declares_nobody_dead():
    rig = Rig("a")
    rig.now += 3600
    rig.event(rig.scheduler.tick)
    assert "a" in rig.scheduler.workers.alive


def test_an_attempt_that_never_arrived_is_reclaimed_at_no_cost():
    rig = Rig("a")
    rig.submit(map_job(options={"max_attempts": 1}))
    rig.pull("a")
    for _ in range(5):  # old heartbeats that arrive together prove nothing
        rig.beat("a")
    assert rig.pull("a") is None
    for _ in range(2):
        rig.now += 1
        rig.beat("a")
    assert len(rig.run("a")) == 1 and rig.state() == "SUCCEEDED"


def test_an_assignment_that_waits_for_the_journal_is_not_reclaimed():
    rig = Rig("a")
    rig.commits = False
    rig.submit(map_job())
    rig.poll("a")
    for _ in range(5):
        rig.now += 1
        rig.beat("a")
    assert rig.status().stages[0].running == 1


def test_a_task_gets_four_attempts_and_handing_back_costs_none():
    rig = Rig("a")
    rig.submit(map_job())
    for reason in (Failure.EXCEPTION, Failure.CRASH, Failure.TIMEOUT, Failure.EXCEPTION):
        rig.report("a", handed_back(rig.pull("a")))
        rig.report("a", failed(rig.pull("a"), "the traceback", reason))
    assert rig.status().error == "task 0 of stage 0 failed 4 times:\nthe traceback"


def test_a_fatal_failure_ends_the_job_and_stops_its_other_attempts():
    rig = Rig("a", "b")
    rig.submit(map_job(2))
    first, second = rig.pull("a"), rig.pull("b")
    rig.report("a", failed(first, reason=Failure.FATAL))
    assert rig.state() == "FAILED" and rig.stopped() == [second.attempt.number]


def test_a_task_that_keeps_killing_workers_ends_its_job_by_name():
    rig = Rig()
    rig.submit(map_job(options={"max_attempts": 1}))
    for n in range(MAX_LOST_WORKERS):
        rig.join(str(n))
        assert rig.pull(str(n))
        rig.lose(str(n))
    assert rig.status().error.startswith("task 0 of stage 0 was running on 10 workers when they were lost")


def test_a_retry_prefers_another_worker_but_not_for_long():
    rig = Rig("a", "b")
    rig.submit(map_job())
    rig.report("a", failed(rig.pull("a")))
    assert rig.pull("a") is None
    rig.wait(1)
    rig.report("a", failed(rig.pull("a")))
    assert rig.pull("b")


def test_one_broken_worker_does_not_use_up_a_tasks_last_attempt():
    rig = Rig("broken", "busy")
    rig.submit(map_job(options={"max_attempts": 2}))
    rig.report("broken", failed(rig.pull("broken")))
    rig.wait(60)
    assert rig.pull("broken") is None
    rig.poll("broken")
    assert "another worker" in rig.status().waiting_for


def test_a_worker_rests_when_others_finish_what_it_failed_unless_it_is_the_last():
    rig = Rig("a", "b")
    rig.submit(map_job(10))
    for _ in range(3):
        rig.report("a", failed(rig.pull("a")))
        rig.run("b", 1)
    assert rig.pull("a") is None
    assert [worker.resting for worker in MasterView(rig.scheduler).workers()] == [True, False]
    rig.lose("b")
    assert rig.pull("a")


def straggle(job, seconds=1.0):
    """Worker a holds the job's last task, and b waits."""
    rig = Rig("a", "b")
    rig.submit(job)
    slow = rig.pull("a")
    rig.run("b", seconds=seconds)
    return rig, slow, rig.poll("b")


def test_a_straggler_is_backed_up_and_the_loser_is_stopped():
    rig, slow, poll = straggle(map_job(3))
    rig.wait(2)
    assert poll not in rig.answers
    rig.wait(1)
    (backup,) = rig.answers[poll].tasks
    rig.report("b", done(backup))
    assert rig.stopped() == [slow.attempt.number]
    assert result_paths(rig.status())[0] == path_of(backup)


def test_a_failed_backup_does_not_fail_a_task_that_still_runs():
    rig, slow, poll = straggle(map_job(3, options={"max_attempts": 1}))
    rig.wait(3)
    rig.report("b", failed(rig.answers[poll].tasks[0]))
    rig.report("a", done(slow))
    assert rig.state() == "SUCCEEDED"


@pytest.mark.parametrize(
    ("job", "seconds", "waited"),
    [
        (map_job(3, options={"no_backups": True}), 1, 4),
        (pb.Job(id="job", stages=[source(3, to_sink={})]), 1, 4),
        (map_job(3), 0.03, 1),
    ],
    ids=["turned off", "writes a table", "under a second"],
)
def test_some_stragglers_get_no_backup(job, seconds, waited):
    rig, _, poll = straggle(job, seconds)
    rig.wait(waited)
    assert poll not in rig.answers


def test_skipped_records_are_summed_over_winners():
    skipped = [{"path": "a.txt", "line": 3, "record": "x", "error": "ValueError"}]
    rig = Rig("a")
    rig.submit(map_job(2, options={"skip_bad_records": 2}))
    rig.run("a", skipped=skipped, warnings={"{count} cells were quoted": 600})
    assert [record.line for record in rig.status().skipped] == [3, 3]
    assert rig.status().warnings == ["1,200 cells were quoted"]
    rig.submit(map_job(5, id="worse", options={"skip_bad_records": 2}))
    assert len(rig.run("a", skipped=skipped)) == 3
    assert "skip_bad_records=2" in rig.status("worse").error and "a.txt, line 3" in rig.status("worse").error


def test_the_view_shows_a_kill_and_its_retry():
    rig = Rig("a", "b")
    view, observed = MasterView(rig.scheduler), []
    view.observe(lambda record, stage, report: observed.append(record))
    rig.submit(map_job())
    rig.pull("a")
    assert (view.totals().tasks_running, len(view.running_attempts())) == (1, 1)
    rig.lose("a")
    assert view.totals().tasks_queued == 1
    rig.run("b")
    assert observed == view.ended_attempts()
    assert [(each.worker_id, each.outcome, each.is_retry) for each in observed] == [
        ("a", "lost", False),
        ("b", "won", True),
    ]
    assert [(lost.info.id, lost.attempts) for lost in view.lost_workers()] == [("a", 1)]
