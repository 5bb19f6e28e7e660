"""A job that does not move says why, and makes way when it is told to."""

import time

import pytest

import mapmill as mm
from tests.support.harness import RealCluster, wait_until
from tests.system.faults.gates import Gate


def test_status_tells_no_workers_from_a_task_that_never_ends_and_cancel_frees_the_slot(tmp_path):
    gate = Gate(tmp_path / "gate")
    wait = gate.wait
    with RealCluster(tmp_path) as real, real.connect():
        endless = mm.from_pairs({0: 0}).map_values(lambda _: wait()).submit()
        assert "no workers are connected" in real.command("status", endless.id).stdout
        real.add_worker()
        gate.await_arrival()
        status = endless.status()
        assert (endless.state, status.stages[0].running, status.waiting_for) == ("running", 1, "")

        behind = mm.from_pairs({0: 1}).map_values(str).submit()
        wait_until(lambda: behind.status().waiting_for == "all slots are busy")
        assert real.command("cancel", endless.id).returncode == 0
        assert behind.result().collect() == [(0, "1")]
        with pytest.raises(mm.JobCancelled):
            endless.wait()


def test_a_tiny_job_is_not_stuck_behind_a_long_one(cluster):
    long = mm.from_pairs(enumerate([0.1] * 5000), splits=5000).map_values(time.sleep).submit()
    try:
        wait_until(lambda: long.status().stages[0].done)
        assert mm.from_pairs({"a": 1}).reduce("sum").collect() == [("a", 1)]
        assert long.state == "running"
    finally:
        long.cancel()
