"""What was acknowledged survives the master, and what was not has not leaked."""

import sqlite3

import pytest

from mapmill_common.proto.job_pb2 import Job
from mapmill_master.scheduler.outbox import Key, Write
from mapmill_master.storage.journal import FILE_NAME, JournalError, StateFolder
from mapmill_master.storage.migrations import FORMAT_VERSION
from tests.master.jobs import done, map_job, map_reduce_job, missed, source
from tests.master.rig import Rig, path_of, result_paths


def test_nothing_that_rests_on_a_win_leaves_before_the_win_is_journalled():
    rig = Rig("a", "b")
    rig.submit(map_reduce_job(1, 2))
    task, poll = rig.pull("a"), rig.poll("b")
    rig.commits = False
    assert rig.report("a", done(task), pull=True) is None and poll not in rig.answers
    rig.commits = True
    rig.event(rig.scheduler.tick)
    assert [answer.plan.stage_index for answer in rig.answers.values()] == [1, 1]


def test_finished_tasks_do_not_run_again_and_numbers_are_not_reused():
    rig = Rig("a")
    rig.submit(map_job(3))
    before = [*rig.run("a", 2, counters={"n": 1}), rig.pull("a")]
    rig.restart()
    assert rig.status().waiting_for == "no workers are connected"
    rig.join("a")
    (after,) = rig.run("a", counters={"n": 1})
    assert after.attempt.number > before[2].attempt.number
    final = rig.status()
    assert result_paths(final) == list(map(path_of, [*before[:2], after])) and final.counters["n"] == 3
    rig.restart()
    assert rig.status() == final


def test_a_running_attempt_is_adopted_and_its_younger_double_is_stopped():
    rig = Rig("a")
    rig.submit(map_job())
    old = rig.pull("a")
    rig.restart()
    rig.join("b")
    young = rig.pull("b")
    rig.join("a", holding=[old])
    assert rig.stopped() == [young.attempt.number] and rig.pull("b") is None
    rig.report("a", done(old))
    assert result_paths(rig.status()) == [path_of(old)]


def test_a_report_that_comes_before_its_workers_heartbeat_counts():
    rig = Rig("a")
    rig.submit(map_job())
    old = rig.pull("a")
    rig.restart()
    rig.report("a", done(old))
    assert result_paths(rig.status()) == [path_of(old)]


def test_attempts_from_before_a_loss_are_not_adopted():
    rig = Rig("a", "b")
    rig.submit(map_reduce_job(1, 2))
    (writer,) = rig.run("a", 1)
    stale = rig.pull("b")
    rig.report("a", missed(rig.pull("a"), path_of(writer)))
    rig.restart()
    rig.join("a")
    rig.report("a", done(writer))
    assert rig.run("a", 1)[0].attempt.stage == 0
    rig.decisions.clear()
    rig.join("b", holding=[stale])
    rig.report("b", done(stale))
    assert rig.stopped() == [stale.attempt.number] and rig.status().stages[1].done == 0


def test_a_state_folder_is_private_keeps_its_cluster_id_and_has_one_master(tmp_path):
    folder = tmp_path / "state"
    folder.mkdir(mode=0o755)
    first = StateFolder(str(folder), "first")
    first.commit([Write(Key("job"), b"entry")])
    with pytest.raises(JournalError, match="another master"):
        StateFolder(str(folder), "second")
    first.close()
    again = StateFolder(str(folder), "third")
    assert (again.journal.cluster_id, list(again.journal.entries())) == ("first", [(Key("job"), b"entry")])
    assert folder.stat().st_mode & 0o777 == 0o700
    again.close()


@pytest.mark.parametrize("was_killed", [False, True])
def test_newer_state_is_refused_untouched(tmp_path, was_killed):
    newer, left = tmp_path / "newer", tmp_path / "left behind?"
    StateFolder(str(newer), "id").close()
    database = sqlite3.connect(newer / FILE_NAME, isolation_level=None)
    database.execute(f"PRAGMA user_version = {FORMAT_VERSION + 1}")
    if not was_killed:
        database.close()
    files = {path.name: path.read_bytes() for path in newer.iterdir() if not path.name.endswith("-shm")}
    database.close()
    left.mkdir()
    for name, data in files.items():
        (left / name).write_bytes(data)
    with pytest.raises(JournalError, match=f"has format {FORMAT_VERSION + 1}"):
        StateFolder(str(left), "id")
    assert {name: (left / name).read_bytes() for name in files} == files


def test_a_file_that_is_no_journal_is_refused(tmp_path):
    (tmp_path / FILE_NAME).write_bytes(b"something else" * 100)
    with pytest.raises(JournalError, match="cannot open the master's state"):
        StateFolder(str(tmp_path), "id")


def test_early_results_stop_at_the_first_task_that_has_not_won():
    rig = Rig("a")
    rig.submit(Job(id="job", stages=[source(2), source(2)], result_stages=[0, 1]))
    tasks, job = [rig.pull("a") for _ in range(4)], rig.scheduler.jobs["job"]
    named, passed = [], 0
    for task in (tasks[2], tasks[0], tasks[1]):
        rig.report("a", done(task))
        files, passed = job.early_results(passed)
        named.append([file.blob.path for file in files])
    assert named == [[], [path_of(tasks[0])], [path_of(tasks[1]), path_of(tasks[2])]]
