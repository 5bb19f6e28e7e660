"""A worker's life beside its master."""

import ctypes
import os
import shutil
import time

import pytest

import mapmill as mm
from mapmill_common.rpc.secret import new_secret
from mapmill_master.scheduler.state.workers import SILENCE_SECONDS
from tests.support.harness import RealCluster, is_gone, wait_until


@pytest.fixture
def real(tmp_path):
    with RealCluster(tmp_path) as real:
        yield real


class Gate:
    """A job of one task, which notes each start and then waits to be let through."""

    def __init__(self, tmp_path):
        self.folder = folder = tmp_path / "gate"
        folder.mkdir()

        def wait(value):
            (folder / f"start-{os.urandom(4).hex()}").touch()
            while not (folder / "open").exists():
                time.sleep(0.01)
            return value

        with mm.options(backups=False, max_attempts=1):
            self.job = mm.from_pairs({0: "done"}).map_values(wait).submit()
        wait_until(self.starts)

    def starts(self):
        return len(list(self.folder.glob("start-*")))

    def open(self):
        (self.folder / "open").touch()

    def finish(self):
        self.open()
        assert self.job.result().collect() == [(0, "done")]


def test_a_killed_worker_leaves_nothing_even_when_its_executor_is_stuck(real, tmp_path):
    def stuck(_):
        os.system("sleep 999 &")
        (tmp_path / "stuck").touch()
        ctypes.PyDLL(None).sleep(999)

    worker = real.add_worker()
    with real.connect():
        mm.from_pairs({0: 0}).map_values(stuck).submit()
    wait_until((tmp_path / "stuck").exists)
    processes = worker.descendants()
    assert processes and os.listdir(real.scratch)
    worker.kill()
    wait_until(lambda: all(map(is_gone, processes)) and not os.listdir(real.scratch))


def test_a_stopped_worker_hands_its_task_back(real, tmp_path):
    worker = real.add_worker()
    with real.connect():
        gate = Gate(tmp_path)
        processes = worker.descendants()
        assert worker.terminate() == 0
        assert all(map(is_gone, processes)) and not os.listdir(real.scratch)
        real.add_worker()
        gate.finish()
        assert gate.job.status().stages[0].lost_attempts == 0


@pytest.mark.parametrize("shared", [True, False])
def test_an_attempt_outlasts_a_restart_of_the_master(real, tmp_path, shared):
    worker = real.add_worker(shared=shared)
    with real.connect():
        gate = Gate(tmp_path)
        real.master.kill()
        gate.open()
        wait_until(lambda: "waiting for the master" in worker.log)
        real.master.start()
        gate.finish()
        assert gate.starts() == 1


def test_a_worker_drops_its_attempts_and_joins_a_master_that_lost_its_state(real, tmp_path):
    worker = real.add_worker(shared=False)
    with real.connect():
        assert mm.from_pairs({1: 2}).reduce("sum").collect() == [(1, 2)]
        Gate(tmp_path)
    real.master.kill()
    shutil.rmtree(real.state)
    real.master.start()
    with real.connect():
        assert mm.from_pairs({1: 2}).reduce("sum").collect() == [(1, 2)]
    assert "lost its state" in worker.log


def test_a_worker_with_the_wrong_store_or_secret_ends_and_says_why(real, tmp_path):
    wrong_store = real.add_worker("--shared", tmp_path, shared=False)
    wrong_secret = real.add_worker(MAPMILL_SECRET=new_secret())
    assert wrong_store.wait() and "is not the store of the master" in wrong_store.log
    assert wrong_secret.wait() and "refused the secret" in wrong_secret.log
    assert not os.listdir(real.scratch)


@pytest.mark.slow
def test_a_frozen_worker_is_given_up_and_joins_again(real, tmp_path):
    worker = real.add_worker()
    with real.connect():
        gate = Gate(tmp_path)
        worker.pause()
        real.wait_for_workers(0)
        worker.resume()
        wait_until(lambda: gate.starts() == 2)
        gate.finish()


@pytest.mark.slow
def test_a_call_that_holds_the_gil_for_three_heartbeat_timeouts_succeeds_at_once(real):
    real.add_worker()
    with real.connect():
        assert mm.from_pairs({0: 3 * int(SILENCE_SECONDS)}).map_values(
            lambda s: ctypes.PyDLL(None).sleep(s)
        ).collect() == [(0, 0)]
        assert mm.last_job().status().stages[0].attempts == 1
