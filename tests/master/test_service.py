"""The master over real sockets."""

import os
import shutil
import threading

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase

from mapmill_common.limits import MAX_ERROR_CHARACTERS
from mapmill_common.proto import master_pb2 as pb
from mapmill_common.proto.job_pb2 import Job, Stage
from mapmill_common.proto.task_pb2 import Failure, LogChunk
from mapmill_common.rpc.channels import CLUSTER_ID_KEY
from mapmill_common.store.folder import FolderStore
from mapmill_master.refusals import DiskFull
from mapmill_master.rpc import master_service
from mapmill_master.scheduler.core import Scheduler
from mapmill_master.storage.journal import Journal, JournalError
from tests.master.jobs import done, failed, map_job, map_reduce_job, missed, write_job
from tests.master.live import PATIENCE, LiveMaster, ScriptedWorker
from tests.support.harness import wait_until

State = pb.JobStatus.State
Code = grpc.StatusCode


@pytest.fixture
def master(tmp_path):
    master = LiveMaster(tmp_path)
    yield master
    master.stop()


def refusal(method, request, **options):
    with pytest.raises(grpc.RpcError) as caught:
        method(request, timeout=PATIENCE, **options)
    return caught.value.code(), caught.value.details()


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("embedded", [False, True])
def test_a_job_runs_and_leaves_only_its_result_until_that_is_released(tmp_path, embedded):
    master = LiveMaster(tmp_path, embedded)
    try:
        worker = ScriptedWorker(master)
        master.stub.SubmitJob(map_reduce_job(2, 1))
        *_, result = [worker.finish(worker.pull()) for _ in range(3)]
        assert [master.shared / file.blob.path for file in master.wait().results] == [result]
        assert master.stub.SubmitJob(map_reduce_job(2, 1)).state == State.SUCCEEDED
        assert [(job.id, len(job.results)) for job in master.stub.ListJobs(pb.ListJobsRequest()).jobs] == [
            ("job", 0)
        ]
        wait_until(lambda: master.files() == [result])
        master.stub.KeepJobs(pb.KeepJobsRequest(release=["job"]))
        wait_until(lambda: not result.parent.exists())
        assert master.state.exists() != embedded
    finally:
        master.stop()


def test_refusals_have_their_codes(master):
    stub = master.stub
    missing = Job(id="job", stages=[Stage(files={"files": [{"location": "shared://no"}]}, to_store={})])
    assert refusal(stub.SubmitJob, missing) == (Code.INVALID_ARGUMENT, "shared://no does not exist")
    missing.stages[0].files.files[0].location = "é" * 100_000
    assert refusal(stub.SubmitJob, missing)[0] == Code.INVALID_ARGUMENT
    assert "leads out of the store" in refusal(stub.SubmitJob, write_job("shared://../out"))[1]
    assert refusal(stub.SubmitJob, map_job(10**7))[0] == Code.RESOURCE_EXHAUSTED
    assert refusal(stub.GetJob, pb.JobRef(job_id="job"))[0] == Code.NOT_FOUND
    assert refusal(stub.PullTask, pb.PullTaskRequest(worker_id="nobody"))[0] == Code.NOT_FOUND
    other = [(CLUSTER_ID_KEY, "another")]
    assert refusal(stub.SubmitJob, map_job(), metadata=other)[0] == Code.FAILED_PRECONDITION


def test_it_has_health_and_reflection(master):
    health = health_pb2_grpc.HealthStub(master.channel).Check(health_pb2.HealthCheckRequest())
    assert health.status == health.SERVING
    assert "mapmill.v1.Master" in ProtoReflectionDescriptorDatabase(master.channel).get_services()


def test_files_without_a_version_are_pinned(master):
    (master.shared / "in.gz").write_bytes(b"12345")
    master.stub.SubmitJob(
        Job(id="job", stages=[Stage(files={"files": [{"location": "shared://in.gz"}]}, to_store={})])
    )
    (part,) = ScriptedWorker(master).pull().files.ranges
    assert (part.end, part.file.version) == (5, FolderStore(master.shared).stat("in.gz").version)


@pytest.mark.parametrize(
    "leave", [lambda w: w.orders.cancel(), lambda w: w.beats.put(None)], ids=["cut", "closed"]
)
def test_a_worker_is_lost_with_its_stream(master, leave, monkeypatch):
    monkeypatch.setattr("mapmill_master.scheduler.state.workers.SILENCE_SECONDS", 1e9)
    first, second = ScriptedWorker(master, "first"), ScriptedWorker(master, "second")
    master.stub.SubmitJob(map_job())
    first.pull()
    leave(first)
    assert second.pull().attempt.task == 0


def test_the_stream_of_a_silent_worker_is_ended(master, monkeypatch):
    monkeypatch.setattr("mapmill_master.scheduler.state.workers.SILENCE_SECONDS", 0.2)
    assert list(ScriptedWorker(master).orders) == []
    assert not master.stub.ListWorkers(pb.ListWorkersRequest()).workers


def test_a_second_stream_takes_over_the_workers_attempts(master):
    old = ScriptedWorker(master)
    master.stub.SubmitJob(map_job())
    task = old.pull()
    new = ScriptedWorker(master, attempts=[task.attempt])
    assert list(old.orders) == []
    new.report(done(task))
    assert master.status().state == State.SUCCEEDED


def test_cancelling_orders_a_stop(master):
    worker = ScriptedWorker(master)
    master.stub.SubmitJob(map_job())
    task = worker.pull()
    assert master.stub.CancelJob(pb.JobRef(job_id="job")).state == State.CANCELLED
    assert next(worker.orders).stop == [task.attempt.number]


def test_a_restart_breaks_the_heartbeat_without_dismissing_and_logs_go_on(master):
    worker = ScriptedWorker(master)
    master.stub.SubmitJob(map_job())
    task = worker.pull()
    worker.report(logs=[LogChunk(job_id="job", text=b"a long first line\n")])
    (before,) = master.watch(once=True)
    master.restart()
    assert worker.orders.code() != Code.OK
    ScriptedWorker(master, attempts=[task.attempt]).report(
        done(task), logs=[LogChunk(job_id="job", text=b"2\n")]
    )
    (after,) = master.watch(log_position=before.log_position)
    assert (after.status.state, [chunk.text for chunk in after.logs]) == (State.SUCCEEDED, [b"2\n"])


def test_a_watcher_gets_all_text_before_the_final_status_and_a_huge_error_keeps_its_ends(master):
    worker, text = ScriptedWorker(master), os.urandom(3_500_000)
    master.stub.SubmitJob(map_job())
    watch = master.watch()
    assert next(watch).status.state == State.QUEUED
    report = failed(worker.pull(), "first" + "." * 10_000_000 + "last", Failure.FATAL)
    worker.report(report, logs=[LogChunk(job_id="job", text=text)])
    *earlier, final = updates = list(watch)
    assert b"".join(chunk.text for update in updates for chunk in update.logs) == text
    assert all(update.status.state == State.RUNNING for update in earlier)
    error = final.status.error
    assert "first" in error and error.endswith("last") and len(error) <= MAX_ERROR_CHARACTERS


def test_nothing_is_acknowledged_while_the_journal_cannot_be_written(master, monkeypatch):
    tries = threading.Semaphore(0)

    def refuse(self, writes):
        tries.release()
        raise JournalError("cannot write: the disk is full")

    with monkeypatch.context() as patch:
        patch.setattr(Journal, "commit", refuse)
        patch.setattr(master_service, "STALL_SECONDS", 0.05)
        with pytest.raises(grpc.RpcError, match="the master cannot write: the disk is full") as refusal:
            master.stub.SubmitJob(map_job(), timeout=PATIENCE)
        assert refusal.value.code() == Code.UNAVAILABLE and not (master.state / "reserve").exists()
        patch.setattr(master_service, "STALL_SECONDS", PATIENCE)
        call = master.stub.SubmitJob.future(map_job())
        assert all(tries.acquire(timeout=PATIENCE) for _ in range(4))
        assert not call.done()
    assert call.result(PATIENCE).id == "job"


def test_a_journal_with_no_room_fails_the_largest_job_and_takes_the_room_of_its_files(master, monkeypatch):
    worker, commit = ScriptedWorker(master), Journal.commit
    files = {}
    for job_id, size in (("small", 10), ("large", 1000)):
        master.stub.SubmitJob(map_job(2, id=job_id, options={"priority": size}))
        files[job_id] = worker.finish(worker.pull(), bytes(size))

    def commit_if_there_is_room(self, writes):
        if files["large"].exists():
            raise DiskFull("no room")
        commit(self, writes)

    monkeypatch.setattr(Journal, "commit", commit_if_there_is_room)
    monkeypatch.setattr(master_service, "STALL_SECONDS", PATIENCE)
    master.stub.SubmitJob(map_job(), timeout=PATIENCE)
    assert "the disk is full" in master.status("large").error
    assert master.status("small").state == State.RUNNING and files["small"].exists()


def test_when_one_map_file_is_missed_the_others_that_are_gone_rerun_too(master):
    worker = ScriptedWorker(master)
    master.stub.SubmitJob(map_reduce_job(3, 1))
    paths = [worker.finish(worker.pull()) for _ in range(3)]
    shutil.rmtree(paths[0].parent)
    worker.report(missed(worker.pull(), str(paths[0].relative_to(master.shared))))
    wait_until(lambda: master.status().stages[0].done == 0)


def test_parts_are_published_and_empty_ones_keep_their_numbers(master):
    worker = ScriptedWorker(master)
    master.stub.SubmitJob(write_job("shared://out", tasks=3, skip_empty=True))
    worker.finish(worker.pull(), b"zero")
    worker.report(done(worker.pull(), rows=0, bytes=0))
    worker.finish(worker.pull(), b"two")
    assert master.wait().state == State.SUCCEEDED
    assert contents(master.shared / "out") == {
        "part-00000.txt": b"zero",
        "part-00002.txt": b"two",
        "_SUCCESS": b"",
    }
    assert "already exists" in refusal(master.stub.SubmitJob, write_job("shared://out", id="again"))[1]
    wait_until(lambda: not master.files())


def test_a_part_of_the_wrong_size_is_recomputed(master):
    worker = ScriptedWorker(master)
    master.stub.SubmitJob(write_job("shared://out"))
    worker.finish(worker.pull(), b"whole").write_bytes(b"cut")
    worker.finish(worker.pull())
    worker.finish(worker.pull(), b"again")
    assert master.wait().state == State.SUCCEEDED
    assert (master.shared / "out/part-00000.txt").read_bytes() == b"again"


@pytest.mark.parametrize(("meanwhile", "state"), [(None, State.SUCCEEDED), (b"DATA", State.FAILED)])
def test_after_a_restart_in_mid_publish_only_the_publisher_claims_the_folder(
    master, monkeypatch, meanwhile, state
):
    worker = ScriptedWorker(master)
    for job_id in ("first", "twin"):
        master.stub.SubmitJob(write_job("shared://out", tasks=1, id=job_id))
    first, twin = worker.pull(), worker.pull()
    with monkeypatch.context() as patch:
        patch.setattr(Scheduler, "published", lambda *_: None)  # as if the master died just before
        worker.finish(first)
        wait_until((master.shared / "out").exists)
        worker.finish(twin)
        assert master.stub.CancelJob(pb.JobRef(job_id="first")).state == State.RUNNING
        master.stop()
    if meanwhile:
        (master.shared / "out/part-00000.txt").unlink()
        (master.shared / "out/part-00000.txt").write_bytes(meanwhile)
    master.start()
    assert master.wait("first").state == state
    assert "already exists" in master.wait("twin").error


def test_a_start_clears_strays_and_old_uploads_from_its_own_folder_only(master):
    own = master.shared / ".mapmill" / master.stub.Describe(pb.DescribeRequest()).cluster_id
    gone = [own / "jobs/forgotten/0-0-1", own / "uploads/old"]
    kept = [own / "uploads/new", master.shared / ".mapmill/other/jobs/x/0-0-1", master.shared / "users.txt"]
    for path in gone + kept:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        if path.name != "new":
            os.utime(path, (0, 0))
    master.restart()
    wait_until(lambda: not any(path.exists() for path in gone))
    master.stop()
    assert all(path.exists() for path in kept)


@pytest.mark.parametrize("text", [b"", b"printed"])
def test_an_awaited_job_is_answered_at_its_end_and_says_whether_text_is_left(master, monkeypatch, text):
    monkeypatch.setattr(master_service, "_TINY_JOB_SECONDS", PATIENCE)
    worker = ScriptedWorker(master)
    answer = master.stub.SubmitJob.future(map_job(awaited=True))
    logs = [LogChunk(job_id="job", text=text)] if text else []
    master.stub.ReportTask(
        pb.ReportTaskRequest(worker_id=worker.id, reports=[done(worker.pull())], logs=logs)
    )
    assert (answer.result().state, answer.result().complete) == (State.SUCCEEDED, not text)
