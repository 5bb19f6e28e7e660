import gc
import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import mapmill as mm
from tests.support.harness import wait_until

pytestmark = pytest.mark.usefixtures("cluster")


def one(value=1):
    return mm.from_pairs([("key", value)])


def test_a_submitted_job_has_a_state_counters_and_a_result(cluster):
    def counted(value):
        mm.increment("seen", 3)
        return value + 1

    with mm.options(name="counting"):
        job = one().map_values(counted).submit()
    assert job.wait() is job is mm.last_job()
    assert (job.state, job.counters, job.name) == ("succeeded", {"seen": 3}, "counting")
    assert job.result().collect() == cluster.job(job.id).result().collect() == [("key", 2)]


def test_a_cancelled_job_says_so():
    job = one(600).map_values(time.sleep).submit()
    wait_until(lambda: job.state == "running")
    job.cancel()
    assert job.state == "cancelled"
    with pytest.raises(mm.JobCancelled, match=job.id):
        job.wait()


def test_a_failed_job_raises_at_every_wait():
    job = one("x").map_values(lambda value: int(value)).submit()
    for _ in range(2):
        with pytest.raises(mm.JobFailed, match="invalid literal"):
            job.wait()
    assert job.state == "failed"


def test_an_unknown_job_is_an_error(cluster):
    with pytest.raises(mm.MapmillError, match="no-such-job"):
        cluster.job("no-such-job")


def test_skipped_records_have_their_place(tmp_path):
    (path := tmp_path / "numbers.txt").write_text("1\nx\n3\n")
    with mm.options(skip_bad_records=1):
        assert mm.read_text(path).map_values(lambda line: int(line)).count() == 2
    [skipped] = mm.last_job().skipped
    assert (skipped.path, skipped.line) == (str(path), 2)
    assert "x" in skipped.record and "ValueError" in skipped.error


def test_skips_are_told_once_in_one_printable_line(tmp_path, capfd):
    def refuse(line):
        if line != "good":
            raise ValueError("\x1b[2J\n" + "long" * 500)

    (path := tmp_path / "lines.txt").write_text("good\nbad\nbad\n")
    with mm.options(skip_bad_records=2):
        cached = mm.read_text(path).map_values(refuse).cache()
        mm.last_job().wait()
        assert len(cached.collect()) == cached.count() == 1
    [line] = capfd.readouterr().err.splitlines()
    assert line.startswith(f"mapmill: skipped 2 bad records, the first at {path}:2 (ValueError")
    assert line.endswith("job.skipped lists them") and line.isprintable() and len(line) < 500


def test_prints_reach_the_matching_stream_once(capfd):
    def noisy(value):
        print("naïve")
        os.write(2, b"no line end")

    job = one().map_values(noisy).submit().wait()
    job.wait()
    assert capfd.readouterr() == ("naïve\n", "no line end")


def test_a_warning_points_at_the_users_line(tmp_path):
    with pytest.warns(UserWarning, match="1") as caught:
        one("=1+1").write_csv(tmp_path / "out")
    assert [warning.filename for warning in caught] == [__file__]


def test_a_cached_result_goes_when_nothing_refers_to_it(cluster):
    cached = one().map_values(str).cache()
    job_id = mm.last_job().id
    assert cached.collect() == [("key", "1")]
    assert not cluster.link.status(job_id).results_deleted
    del cached
    gc.collect()
    wait_until(lambda: cluster.link.status(job_id).results_deleted)


def test_looking_a_job_up_does_not_release_its_result(cluster):
    cached = one().map_values(str).cache()
    cluster.job(mm.last_job().id)
    marker = one().map_values(str).cache()
    marker_id = mm.last_job().id
    del marker  # releases reach the master in order
    gc.collect()
    wait_until(lambda: cluster.link.status(marker_id).results_deleted)
    assert cached.map_values(int).collect() == [("key", 1)]


def test_threads_use_the_cluster_of_the_block_and_have_their_own_last_job(cluster):
    def action(number):
        with mm.options(name=f"job-{number}"):
            return one(number).reduce("sum").collect(), mm.last_job().name, mm.last_job().cluster

    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(action, range(8)))
    assert found == [([("key", number)], f"job-{number}", cluster) for number in range(8)]


def test_an_action_inside_a_function_suggests_what_to_do():
    with pytest.raises(mm.JobFailed, match=r"join.*to_dict"):
        one().map_values(lambda _: mm.from_pairs({1: 2}).count()).collect()
