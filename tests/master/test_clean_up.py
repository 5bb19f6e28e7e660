"""When results, uploads, scratch files, logs and old jobs go."""

import gc
import weakref

import pytest

from mapmill_common.proto import job_pb2 as pb
from mapmill_common.proto.master_pb2 import KeepJobsRequest
from mapmill_common.proto.task_pb2 import LogChunk
from mapmill_master.refusals import Refusal, Unknown
from mapmill_master.rpc import job_logs
from mapmill_master.scheduler.outbox import Sweep
from mapmill_master.scheduler.policy.retention import KEEP_SECONDS
from tests.master.jobs import done, map_job, map_reduce_job
from tests.master.rig import Rig


def finished(embedded=False, **fields):
    rig = Rig("a", embedded=embedded)
    rig.submit(map_job(**fields))
    rig.run("a")
    return rig


def keep(rig, **fields):
    rig.event(rig.scheduler.keep, KeepJobsRequest(**fields))


def reader_of(job_id):
    return pb.Job(id="reader", stages=[pb.Stage(stored={"job_id": job_id}, to_nothing={})])


def test_only_the_result_outlives_a_job_and_a_late_report_brings_another_sweep():
    rig = Rig("a")
    rig.submit(map_reduce_job(1, 1))
    first, _ = rig.run("a")
    rig.report("a", done(first))
    assert rig.decided(Sweep) == [Sweep("job", frozenset({"1-0-2"}))] * 2


def test_the_folder_is_swept_again_after_a_stopped_attempt_could_have_written():
    rig = Rig("a")
    rig.submit(map_job())
    rig.pull("a")
    rig.event(rig.scheduler.cancel, "job")
    rig.wait(1)
    assert rig.decided(Sweep) == [Sweep("job", frozenset())] * 2


def test_a_leased_result_lasts_ten_minutes_from_its_last_renewal():
    rig = finished(leased=True)
    rig.wait(500)
    keep(rig, keep=["job"])
    rig.wait(590)
    assert not rig.status().results_deleted
    rig.wait(30)
    assert rig.status().results_deleted and rig.decided(Sweep)[-1] == Sweep("job", frozenset())
    with pytest.raises(Refusal, match="expired"):
        rig.submit(reader_of("job"))


def test_a_lease_never_runs_out_on_an_embedded_master():
    rig = finished(embedded=True, leased=True)
    rig.now += 2 * KEEP_SECONDS
    rig.wait(700)
    assert not rig.status().results_deleted


def test_another_result_lasts_a_day_across_restarts():
    rig = finished()
    for seconds, is_deleted in ((KEEP_SECONDS - 100, False), (100, True)):
        rig.now += seconds
        rig.restart()
        rig.wait(11)
        assert rig.status().results_deleted == is_deleted


def test_a_released_result_stays_until_its_readers_end():
    rig = finished(leased=True)
    rig.submit(reader_of("job"))
    rig.restart()
    rig.join("a")
    keep(rig, release=["job"])
    rig.wait(11)
    assert not rig.status().results_deleted
    rig.run("a")
    assert rig.status().results_deleted and rig.status("reader").result_rows == 1


@pytest.mark.parametrize("as_file", [False, True])
def test_an_upload_lasts_a_day_from_its_last_use(as_file):
    rig, path = Rig("a"), ".mapmill/cluster/uploads/digest"
    job = map_job()
    if as_file:
        job.stages[0].files.files.add(location=f"shared://{path}", size=1, version="v")
    else:
        job.code.archive.path = path
    assert rig.scheduler.archive.upload_has_expired(path, written_at=0)
    assert not rig.scheduler.archive.upload_has_expired(path, written_at=rig.now - 100)
    rig.submit(job)
    assert not rig.scheduler.archive.upload_has_expired(path, written_at=0)
    rig.run("a")
    for seconds, has_expired in ((KEEP_SECONDS - 100, False), (7200, True)):
        rig.now += seconds
        rig.restart()
        assert rig.scheduler.archive.upload_has_expired(path, written_at=0) == has_expired


def test_old_jobs_leave_memory_and_journal_unless_they_hold_a_result(monkeypatch):
    monkeypatch.setattr("mapmill_master.scheduler.policy.retention.ENDED_JOBS_KEPT", 5)
    rig = finished(leased=True)
    for n in range(20):
        rig.submit(map_reduce_job(id=f"j{n:02}", leased=True))
        keep(rig, release=[f"j{n:02}"])
        rig.run("a")
    assert [key.owner for key, _ in rig.journal.entries()] == ["j15", "j16", "j17", "j18", "j19", "job"]
    with pytest.raises(Unknown):
        rig.status("j14")


def test_an_ended_jobs_graph_is_freed_without_a_collection():
    rig = Rig("a")
    rig.submit(map_reduce_job())
    job = weakref.ref(rig.scheduler.jobs["job"])
    gc.disable()
    try:
        rig.run("a")
        assert job() is None
    finally:
        gc.enable()


def test_logs_are_bounded_and_say_what_was_dropped(monkeypatch):
    monkeypatch.setattr(job_logs, "JOB_BYTES", 2500)
    monkeypatch.setattr(job_logs, "ALL_BYTES", 3500)
    book = job_logs.Logs(start_count=0)
    for job_id, letter in ("aa", "ab", "ac", "bd", "be"):
        book.add(LogChunk(job_id=job_id, text=letter.encode() * 1000))
    chunks, position = book.read("a", 0)
    assert [chunk.text for chunk in chunks] == [b"[2,000 bytes of printed text were dropped]\n", b"c" * 1000]
    assert book.read("a", position) == ([], position)
