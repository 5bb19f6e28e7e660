import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import mapmill as mm
from tests.support.harness import RealCluster, read_folder, wait_until


def sums(gate):
    """Float sums by key. The task that meets number 500 waits at the gate, and leaves its worker's pid."""

    def spread(number, _):
        if number == 500 and not os.path.exists(gate / "open"):
            Path(gate, f"pid-{os.getppid()}").touch()
            while not os.path.exists(gate / "open"):
                time.sleep(0.01)
        yield number % 37, 1 / (number + 1)

    return mm.from_pairs(dict.fromkeys(range(2000)), splits=10).map(spread).reduce("sum", partitions=3)


def worker_at(gate):
    return int(wait_until(lambda: list(gate.glob("pid-*")))[0].name.removeprefix("pid-"))


def test_output_is_the_same_with_one_worker_and_with_five_of_which_one_is_killed(tmp_path):
    with RealCluster(tmp_path, workers=1) as real, real.connect(), ThreadPoolExecutor() as pool:
        (tmp_path / "open").touch()
        sums(tmp_path).write_text(tmp_path / "one")
        (tmp_path / "open").unlink()
        for number in range(4):
            real.add_worker(shared=number % 2)
        real.wait_for_workers(5)
        writing = pool.submit(sums(tmp_path).write_text, tmp_path / "five")
        try:
            pid = worker_at(tmp_path)
            next(worker for worker in real.workers if worker.pid == pid).kill()
        finally:
            (tmp_path / "open").touch()
        assert writing.result().status().stages[0].attempts > 10
    assert len(read_folder(tmp_path / "one")) == 4
    assert read_folder(tmp_path / "five") == read_folder(tmp_path / "one")


def test_a_waiting_client_outlasts_a_restart_and_is_told_of_lost_state(tmp_path, monkeypatch):
    with RealCluster(tmp_path, workers=1) as real, ThreadPoolExecutor() as pool:
        for name, value in real.variables.items():
            monkeypatch.setenv(name, value)
        counting = pool.submit(sums(tmp_path).count)
        try:
            worker_at(tmp_path)
            real.master.restart()
        finally:
            (tmp_path / "open").touch()
        assert counting.result() == 37

        real.master.kill()
        shutil.rmtree(real.state)
        real.master.start()
        with pytest.raises(mm.MapmillError, match="lost its state"):
            sums(tmp_path).count()
        assert sums(tmp_path).count() == 37
        mm.last_job().cluster.close()
