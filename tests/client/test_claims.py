"""An embedded cluster drops the uploads that no job needs, and only those."""

import os
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import mapmill as mm
from tests.support.harness import wait_until

SIZE = 200_000


@pytest.fixture(scope="module")
def _own_cluster():
    cluster = mm.local(workers=2)
    yield cluster
    cluster.close(wait=False)


@pytest.fixture(autouse=True)
def own(_own_cluster):
    with _own_cluster.as_current():
        yield _own_cluster


def stored_bytes(cluster):
    """Without the archive of these tests' own modules."""
    uploads = Path(cluster.launcher.store_folder).glob("*/*/uploads/*")
    return sum(path.stat().st_size for path in uploads if not zipfile.is_zipfile(path))


def heavy():
    """Both its pairs and its function are uploaded."""
    weights = os.urandom(SIZE)
    return mm.from_pairs({1: os.urandom(SIZE)}).map_values(lambda value: len(value) + len(weights))


def finish_unseen(job):
    wait_until(lambda: job.cluster.link.status(job.id).ended_at)


@pytest.mark.parametrize("action", [mm.Dataset.count, lambda data: finish_unseen(data.submit())])
def test_a_loop_keeps_only_its_last_round(own, action):
    for _ in range(5):
        action(heavy())
    assert stored_bytes(own) < 3 * SIZE


def test_a_dataset_works_again_after_its_uploads_have_gone(own):
    data = heavy()
    cached = data.cache()
    mm.from_pairs({1: 1}).count()
    assert stored_bytes(own) == 0
    assert cached.map_values(int).collect() == data.collect() == [(1, 2 * SIZE)]


def test_an_unfinished_job_keeps_its_uploads(tmp_path):
    def held_up(value):
        wait_until((tmp_path / "go").exists)
        return value

    weights = os.urandom(SIZE)
    data = mm.from_pairs({1: 1}).map_values(held_up).reduce(lambda key, values: len(weights))
    with mm.options(max_attempts=1):
        job = data.submit()
    for _ in range(2):
        heavy().count()
    (tmp_path / "go").touch()
    assert job.result().collect() == [(1, SIZE)]


def test_what_one_thread_plans_with_outlasts_the_jobs_of_others(own):
    blob = own.blob(os.urandom(SIZE))
    shared = [heavy(), heavy(), heavy()]
    with ThreadPoolExecutor(4) as pool, mm.options(max_attempts=1):
        assert list(pool.map(mm.Dataset.count, shared * 8)) == [1] * 24
    assert own.stores.shared.stat(blob.path)
