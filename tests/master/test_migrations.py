"""Jobs from a journal of format 1. tests/system/test_upgrade.py does the same with a real older master."""

import pytest

from mapmill_common.proto.journal_pb2 import WinEntry
from mapmill_master.scheduler.outbox import WHOLE, Publish, Write
from mapmill_master.splitting.rows import RowSplits
from tests.master.jobs import done, map_job, write_job
from tests.master.rig import Rig, path_of, result_paths


def upgrade(rig):
    for key, data in list(rig.journal.entries()):
        if key.task != WHOLE:
            win = WinEntry.FromString(data)
            win.ClearField("path")
            rig.journal.commit([Write(key, win.SerializeToString())])
    rig.database.execute("PRAGMA user_version = 1")
    rig.decisions.clear()
    rig.restart()


def published_paths(rig):
    (decision,) = rig.decided(Publish)
    assert decision.resumed
    return [part.blob.path for part in decision.parts]


@pytest.fixture
def publishing():
    rig = Rig("a")
    rig.submit(write_job("shared://out", tasks=2))
    paths = list(map(path_of, rig.run("a", counters={"n": 1})))
    assert rig.event(rig.scheduler.begin_publishing, "job")
    return rig, paths


def test_an_unfinished_job_starts_again_once_and_takes_no_older_attempt():
    rig = Rig("a")
    rig.submit(map_job(3))
    rig.run("a", 1, counters={"n": 1})
    old = rig.pull("a")
    upgrade(rig)
    rig.join("a", holding=[old])
    rig.report("a", done(old))
    assert rig.stopped() == [old.attempt.number] and rig.status().stages[0].done == 0
    tasks = rig.run("a", 1, counters={"n": 1})
    rig.restart()
    rig.join("a")
    tasks += rig.run("a", counters={"n": 1})
    assert result_paths(rig.status()) == list(map(path_of, tasks)) and rig.status().counters["n"] == 3


def test_a_publishing_job_keeps_its_parts_and_its_input_is_not_cut_again(publishing, monkeypatch):
    rig, paths = publishing
    monkeypatch.delattr(RowSplits, "__init__")
    upgrade(rig)
    assert published_paths(rig) == paths
    rig.event(rig.scheduler.cancel, "job")
    rig.event(rig.scheduler.published, "job", None)
    assert rig.state() == "SUCCEEDED" and rig.status().counters["n"] == 2


@pytest.mark.parametrize("lost_before", [False, True])
def test_a_publishing_job_that_lacks_a_part_starts_again(publishing, lost_before):
    rig, paths = publishing
    if not lost_before:
        upgrade(rig)
    rig.event(rig.scheduler.parts_lost, "job", paths[1:])
    rig.decisions.clear()
    if lost_before:
        upgrade(rig)
    rig.join("a")
    tasks = rig.run("a")
    assert len(tasks) == 2 and published_paths(rig) == list(map(path_of, tasks))
