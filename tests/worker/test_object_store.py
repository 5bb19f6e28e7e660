"""Whole jobs on a real S3 server."""

import os
import random
import time

import pytest

import mapmill as mm
from tests.support.harness import RealCluster, free_port, read_folder, wait_until
from tests.support.isolation import ISOLATED
from tests.worker.scraping import scrape

pytestmark = ISOLATED


def jobs(source, gate):
    """Word count, sort and join. A task that meets the word "wait" does so until the gate is open."""

    def words(_, line):
        for word in line.split():
            while word == "wait" and not (gate / "open").exists():
                (gate / f"held-{os.getpid()}").touch()
                time.sleep(0.01)
            yield word, 1

    ones = mm.read_text(source).map(words)
    counts = ones.reduce("sum")
    return {"count": counts, "sort": ones.sort(), "join": ones.join(counts)}


def test_jobs_on_s3_with_a_worker_and_the_master_killed_give_the_bytes_of_a_folder(s3, tmp_path):
    rng = random.Random(1)
    lines = [" ".join(f"w{rng.randrange(500)}" for _ in range(8)) for _ in range(2_000)]
    text = "\n".join([*lines[:1_500], "wait", *lines[1_500:]]).encode()
    s3.put("books/a.txt", text)
    (tmp_path / "a.txt").write_bytes(text)
    with RealCluster(tmp_path, workers=2, store="s3://test/store") as real, real.connect():
        datasets = jobs("s3://test/books", tmp_path)
        running = [d.write_text(f"s3://test/out/{name}", wait=False) for name, d in datasets.items()]
        wait_until(lambda: len(list(tmp_path.glob("held-*"))) == 2)
        real.workers[0].kill()
        real.master.restart()
        real.add_worker(shared=False)
        (tmp_path / "open").touch()
        for job in running:
            job.wait()
        wait_until(lambda: not [key for key in s3.keys("store") if "/jobs/" in key], "scratch files to go")
    with mm.local(workers=1):
        for name, dataset in jobs(tmp_path / "a.txt", tmp_path).items():
            dataset.write_text(tmp_path / name)
            assert s3.read_folder(f"out/{name}") == read_folder(tmp_path / name)


def test_a_job_overwrites_its_own_input_and_bad_input_is_named(s3, monkeypatch):
    with mm.local(workers=1):
        mm.from_pairs(enumerate("abc"), splits=3).write_text("s3://test/own", keys=False)
        mm.read_text("s3://test/own").map_values(str.upper).write_text("s3://test/own", overwrite=True)
        assert [line for _, line in mm.read_text("s3://test/own/part-*")] == ["A", "B", "C"]
        with pytest.raises(mm.MapmillError, match="s3://test/nothing"):
            mm.read_text("s3://test/nothing/").count()
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
        with pytest.raises(mm.MapmillError, match="AWS_SECRET_ACCESS_KEY"):
            mm.read_text("s3://test/own").count()


def test_a_second_pass_is_local_and_a_changed_object_is_fetched(s3, tmp_path):
    addresses = [f"127.0.0.1:{free_port()}" for _ in range(2)]
    with RealCluster(tmp_path) as real, real.connect(), mm.options(backups=False):
        for address in addresses:
            real.add_worker("--http", address)
        real.wait_for_workers(2)
        total = mm.read_text("s3://test/big.txt").map(lambda _, line: [(0, int(line[0]))]).reduce("sum")
        for digit in (1, 2):
            s3.put("big.txt", f"{digit:<999}\n".encode() * 24_000)
            assert total.to_dict() == {0: digit * 24_000}
            before = scrape(*addresses)
            assert total.to_dict() == {0: digit * 24_000}
            grown = scrape(*addresses) - before
            assert grown["local_bytes_total"] >= 24_000_000 * 0.9 > 9 * grown["remote_bytes_total"]
