"""A full disk fails the job that meets it, and nothing else."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

import mapmill as mm
from tests.support.harness import RealCluster, read_folder, require, wait_until

pytestmark = pytest.mark.slow
DISK_BYTES = 24 << 20


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", f"size={DISK_BYTES}", "tmpfs", disk]
    require(subprocess.run(mount, capture_output=True).returncode == 0, "needs to mount a tmpfs")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def noise(tasks, bytes_each):
    return mm.from_pairs(enumerate([bytes_each] * tasks), splits=tasks).map_values(
        lambda size: os.urandom(size // 2).hex()
    )


@pytest.mark.parametrize("shared", [True, False], ids=["with the volume", "through the master"])
def test_the_job_fails_by_name_and_the_next_one_runs_though_the_journal_shares_the_disk(small_disk, shared):
    with RealCluster(small_disk) as real, real.connect():
        real.add_worker(shared=shared, slots=2)
        noise(2, 100).write_text("shared://out")
        earlier = read_folder(real.shared / "out")
        # Large files fail in mid-write. Small ones take the last free page from the journal.
        for bytes_each in (4 << 20, 64 << 10):
            with pytest.raises(mm.JobFailed, match="disk is full"):
                noise(2 * DISK_BYTES // bytes_each, bytes_each).write_text("shared://out", overwrite=True)
            assert read_folder(real.shared / "out") == earlier
            wait_until(lambda: not list(real.shared.glob(".mapmill/*/jobs/*/*")), "the scratch files to go")
            assert noise(4, 1 << 20).reduce("count").count() == 4


def test_a_client_is_told_why_it_waits_while_other_files_fill_the_masters_disk(small_disk, capsys):
    with RealCluster(small_disk, workers=1) as real, real.connect(), ThreadPoolExecutor(1) as pool:
        (real.state / "reserve").unlink()
        ballast = small_disk / "ballast"
        with pytest.raises(OSError, match="No space"):
            ballast.write_bytes(bytes(DISK_BYTES))
        # A job with no function of these tests uploads nothing, so it gets as far as the journal.
        counting = pool.submit(mm.from_pairs({1: 1, 2: 2}).count)
        try:
            wait_until(lambda: "disk is full" in capsys.readouterr().err)
        finally:
            ballast.unlink()
        assert counting.result() == 2


def test_a_full_disk_at_the_destination_keeps_the_old_output(cluster, small_disk):
    noise(2, 100).write_text(small_disk / "out")
    earlier = read_folder(small_disk / "out")
    with pytest.raises(mm.MapmillError, match=r"cannot write .*/out: .*No space left"):
        noise(8, 4 << 20).write_text(small_disk / "out", overwrite=True)
    assert read_folder(small_disk / "out") == earlier and os.listdir(small_disk) == ["out"]
