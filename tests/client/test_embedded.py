import os
import signal
import sys
import threading
from pathlib import Path

import psutil
import pytest

import mapmill as mm
from tests.support.harness import Process, is_gone, read_folder, run_script, wait_until, write_script

STUCK_JOB = """
    import os, pathlib, time
    import mapmill as mm

    def stuck(path):
        pathlib.Path(path).touch()
        time.sleep(600)

    with mm.local(workers=1):
        mm.from_pairs({1: 1}).count()
        if not (fork := os.fork()):
            time.sleep(600)
        pathlib.Path("fork").write_text(str(fork))
        mm.from_pairs({1: os.path.abspath("started")}).map_values(stuck).collect()
"""


@pytest.fixture
def scratch(tmp_path):
    """Too long for a socket, and no URI."""
    folder = tmp_path / ("odd ?#% name " * 9)
    folder.mkdir()
    return folder


def test_a_plain_script_is_quiet_follows_chdir_and_leaves_nothing(tmp_path, scratch):
    for name in ("a", "b"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "in.txt").write_text(name)
    done = run_script(
        tmp_path,
        """
        import os, sys
        import mapmill as mm
        assert not {"grpc", "pyarrow", "numpy", "rich"} & set(sys.modules)

        for folder in ("a", "../b"):
            os.chdir(folder)
            print(mm.read_text("in.txt").map_values(lambda line: line + open("in.txt").read()).collect())
        print(mm.last_job().name, mm.last_job().cluster.address, sep="\\n")
        """,
        TMPDIR=scratch,
    )
    assert (done.stderr, done.returncode) == ("", 0)
    *lines, address = done.stdout.splitlines()
    assert lines == ["[('in.txt', 'aa')]", "[('in.txt', 'bb')]", "job.py"]
    assert not list(scratch.iterdir()) and not Path(address.removeprefix("unix:")).parent.exists()


def test_a_killed_script_leaves_no_process_and_no_file_though_its_fork_lives(tmp_path, scratch):
    command = [sys.executable, write_script(tmp_path, STUCK_JOB)]
    with Process(command, tmp_path / "log", tmp_path, TMPDIR=scratch) as script:
        wait_until((tmp_path / "started").exists)
        fork = psutil.Process(int((tmp_path / "fork").read_text()))
        try:
            started = [process for process in script.descendants() if process != fork]
            assert len(started) >= 2 and list(scratch.iterdir())
            script.kill()
            wait_until(lambda: all(map(is_gone, started)) and not list(scratch.iterdir()))
        finally:
            fork.kill()


def test_a_dead_default_cluster_is_named_and_then_replaced(tmp_path, scratch):
    done = run_script(
        tmp_path,
        """
        import os, time
        import mapmill as mm

        def kill_cluster(_):
            os.kill(os.getppid(), 9)
            time.sleep(600)

        try:
            mm.from_pairs({1: 1}).map_values(kill_cluster).collect()
        except mm.MapmillError as error:
            print(error)
        print(mm.from_pairs({1: 1}).map_values(str).collect())
        """,
        TMPDIR=scratch,
    )
    assert done.stdout == "the embedded cluster's process was killed by signal 9\n[(1, '1')]\n", done.stderr
    assert not list(scratch.iterdir())


def test_a_fork_gets_an_error_and_leaves_the_cluster_to_its_parent(tmp_path):
    done = run_script(
        tmp_path,
        """
        import os, sys, warnings
        import mapmill as mm

        warnings.filterwarnings("ignore", ".*multi-threaded")  # Python's own, from 3.12
        pairs = mm.from_pairs({1: 1}).map_values(str)
        cached = pairs.cache()
        if not os.fork():
            try:
                pairs.collect()
            except mm.MapmillError as error:
                print(error)
            sys.exit()
        print(os.wait()[1], cached.collect())
        """,
    )
    refusal, result = done.stdout.splitlines()
    assert "forked" in refusal and "spawn" in refusal
    assert (result, done.stderr) == ("0 [(1, '1')]", "")


def test_exit_waits_for_writes_and_a_failed_one_makes_the_status_1(tmp_path):
    done = run_script(
        tmp_path,
        """
        import mapmill as mm

        unclosed = open("notes.txt", "w")
        unclosed.write("kept")
        mm.from_pairs({1: 0}).map_values(lambda value: 1 / value).write_text("bad", wait=False)
        mm.from_pairs({1: 2}).write_text("good", wait=False)
        """,
    )
    assert done.returncode == 1 and "ZeroDivisionError" in done.stderr
    assert read_folder(tmp_path / "good") == {"_SUCCESS": b"", "part-00000.txt": b"1\t2\n"}
    assert not (tmp_path / "bad").exists()
    assert (tmp_path / "notes.txt").read_text() == "kept"


def test_leaving_the_block_waits_for_writes_and_raises_a_failure(tmp_path):
    with pytest.raises(mm.JobFailed, match="ZeroDivisionError"), mm.local(inline=True):
        mm.from_pairs({1: 0}).map_values(lambda value: 1 / value).write_text(tmp_path / "bad", wait=False)
        mm.from_pairs({1: 2}).write_text(tmp_path / "good", wait=False)
    assert (tmp_path / "good" / "_SUCCESS").exists()


def test_a_failure_that_was_caught_is_not_raised_again(tmp_path):
    with mm.local(inline=True), pytest.raises(mm.JobFailed):
        mm.from_pairs({1: 0}).map_values(lambda value: 1 / value).write_text(tmp_path / "bad")


def test_inline_runs_functions_in_this_process_and_may_be_nested():
    with mm.local(inline=True) as outer, mm.local(inline=True) as inner:
        assert mm.from_pairs({1: 1}).map_values(lambda _: os.getpid()).to_dict() == {1: os.getpid()}
        assert mm.last_job().cluster is inner is not outer


@pytest.mark.parametrize("inline", [True, False])
def test_closed_clusters_leak_no_threads_files_or_processes(inline):
    me = psutil.Process()

    def use():
        with mm.local(workers=1, inline=inline):
            assert mm.from_pairs({1: 2}).reduce("sum").collect() == [(1, 2)]

    def held():
        return threading.active_count(), me.num_fds(), len(me.children())

    use()
    before = held()
    for _ in range(5 if inline else 1):
        use()
    wait_until(lambda: all(now <= then for now, then in zip(held(), before, strict=True)))


def test_a_result_outside_its_block_is_an_error():
    with mm.local(inline=True):
        job = mm.from_pairs({1: 2}).submit().wait()
    assert job.state == "succeeded"
    with pytest.raises(mm.MapmillError, match="closed"):
        job.result().collect()


@pytest.mark.parametrize("wrong", [{"workers": 0}, {"workers": "2"}, {"memory": "100MB"}, {"memory": 512}])
def test_wrong_sizes_are_refused_by_name(wrong):
    with pytest.raises(mm.MapmillError, match=next(iter(wrong))):
        mm.local(**wrong)


def test_ctrl_c_cancels_the_job_and_spares_the_cluster(tmp_path):
    source = """
        import pathlib, time
        import mapmill as mm

        def stuck(_):
            pathlib.Path("started").touch()
            time.sleep(600)

        with mm.local(workers=1):
            try:
                mm.from_pairs({1: 1}).map_values(stuck).collect()
            except KeyboardInterrupt:
                print(mm.last_job().state)
            print(mm.from_pairs({1: 1}).map_values(str).collect())
    """
    with Process([sys.executable, write_script(tmp_path, source)], tmp_path / "log", tmp_path) as script:
        wait_until((tmp_path / "started").exists)
        os.killpg(script.pid, signal.SIGINT)  # as a terminal does
        assert (script.wait(), script.log) == (0, "cancelled\n[(1, '1')]\n")
