"""Whatever a function does to its executor, the worker says so and goes on."""

import ctypes
import os
import signal
import stat
import subprocess
import sys
import threading
import time

import psutil
import pytest

import mapmill as mm
from tests.support.harness import RealCluster, free_port, is_gone, wait_until
from tests.worker.scraping import get, scrape


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    with RealCluster(tmp_path_factory.mktemp("slots")) as real:
        (real.folder / "pyarrow.py").write_text("raise SystemExit('the current folder was on the path')")
        real.worker_http = f"127.0.0.1:{free_port()}"
        yield real


@pytest.fixture(scope="module")
def worker(real):
    return real.add_worker("--http", real.worker_http)


@pytest.fixture(autouse=True)
def connected(real, worker):
    with real.connect(), mm.options(max_attempts=1):
        yield


def once(function):
    return mm.from_pairs({0: 0}).map_values(lambda _: function())


def result_of(function):
    return once(function).to_dict()[0]


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda: sys.exit(0), r"sys\.exit|SystemExit"),
        (
            lambda: (threading.Thread(target=time.sleep, args=[999]).start(), sys.exit(3)),
            r"sys\.exit|SystemExit",
        ),
        (lambda: (os.fork() or time.sleep(999), os._exit(7)), "exit status 7"),
        (lambda: os.kill(os.getpid(), signal.SIGKILL), "SIGKILL.*out of memory"),
        (lambda: ctypes.string_at(0), "(?s)SIGSEGV.*segfault.*string_at"),
        (lambda: bytearray(1 << 60), "MemoryError"),
    ],
    ids=["exit", "exit with a thread", "exit with a fork", "kill", "segfault", "memory"],
)
def test_an_executors_death_is_named_and_the_next_job_runs(function, cause):
    with pytest.raises(mm.JobFailed, match=cause):
        result_of(function)
    assert result_of(lambda: 1) == 1


def test_an_executor_that_died_between_tasks_costs_no_attempt():
    executor = psutil.Process(result_of(os.getpid))
    executor.kill()
    wait_until(lambda: is_gone(executor))
    assert result_of(os.getpid) != executor.pid


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells that a socket was closed unread")
def test_an_executor_that_dies_before_it_reads_its_task_costs_no_attempt(real):
    executor = psutil.Process(result_of(os.getpid))
    executor.suspend()
    wait_until(lambda: executor.status() == psutil.STATUS_STOPPED)
    job = once(os.getpid).submit()
    wait_until(lambda: scrape(real.worker_http)["busy_slots"])
    executor.kill()
    assert job.result().to_dict()[0] != executor.pid


@pytest.mark.parametrize("how", ["timeout", "cancel"])
def test_a_stuck_task_is_ended_with_its_children_and_its_spills(real, tmp_path, how):
    def stuck():
        child = subprocess.Popen(["sleep", "999"])
        (tmp_path / f"{os.getpid()} {child.pid}").touch()
        ctypes.PyDLL(None).sleep(999)

    result_of(lambda: None)
    (spill_folder,) = real.scratch.glob("mapmill-spill-*")
    assert stat.S_IMODE(spill_folder.stat().st_mode) == 0o700
    for seconds in (2, 8, 32):  # On a busy machine, the time may be up before the function has begun.
        with mm.options(task_timeout=seconds if how == "timeout" else None):
            job = once(stuck).submit()
        wait_until(lambda job=job: os.listdir(tmp_path) or job.state == "failed")
        if os.listdir(tmp_path):
            break
        result_of(lambda: None)
        (spill_folder,) = wait_until(
            lambda old=spill_folder: set(real.scratch.glob("mapmill-spill-*")) - {old}
        )
    pids = [int(pid) for pid in os.listdir(tmp_path)[0].split()]
    processes = [process for process in psutil.process_iter() if process.pid in pids]
    if how == "cancel":
        job.cancel()
    with pytest.raises(mm.JobFailed, match="task_timeout" if how == "timeout" else "cancel"):
        job.wait()
    wait_until(lambda: all(map(is_gone, processes)) and not spill_folder.exists())
    assert result_of(lambda: 1) == 1


def test_an_executor_has_no_secret_no_input_and_a_fixed_hash_seed():
    names = ("MAPMILL_SECRET", "PYTHONHASHSEED")
    assert result_of(lambda: ([os.environ.get(n) for n in names], sys.stdin.read())) == ([None, "0"], "")


def test_the_supervisor_loads_no_heavy_library(worker):
    result_of(lambda: None)
    if sys.platform == "linux":
        assert [
            m.path for m in psutil.Process(worker.pid).memory_maps() if "arrow" in m.path or "numpy" in m.path
        ] == []


def test_prints_arrive_while_the_task_runs_and_all_before_it_ends(real, tmp_path):
    def talk():
        print("early")
        while not (tmp_path / "go").exists():
            time.sleep(0.01)
        subprocess.run("echo from a child >&2", shell=True)
        print("no line end é", end="")

    job = once(talk).submit()
    wait_until(lambda: "early" in real.command("logs", job.id).stdout)
    (tmp_path / "go").touch()
    job.wait()
    logs = real.command("logs", job.id)
    assert "from a child" in logs.stdout + logs.stderr and "no line end é" in logs.stdout


def test_a_flood_of_prints_does_not_keep_a_timeout_away():
    with mm.options(task_timeout=0.5), pytest.raises(mm.JobFailed, match="task_timeout"):
        result_of(lambda: subprocess.run(["yes"]))


def test_metrics_count_tasks_and_data(real):
    result_of(lambda: None)
    before = scrape(real.worker_http)
    mm.from_pairs(enumerate(range(100)), splits=2).reduce("sum", partitions=1).collect()
    with pytest.raises(mm.JobFailed):
        result_of(lambda: 1 / 0)
    grown = scrape(real.worker_http) - before
    assert (grown["tasks_total succeeded"], grown["tasks_total exception"]) == (3, 1)
    assert grown["shuffled_records_total"] == 100 and grown["read_records_total"] >= 100
    assert before["slots"] == 1 and wait_until(lambda: scrape(real.worker_http)["resident_bytes"])
    assert get(real.worker_http, "/healthz") == "ok\n"
