import os
import random

import pytest

import mapmill as mm
from mapmill_common.cache_names import CHUNK_BYTES
from mapmill_common.proto.task_pb2 import Task
from mapmill_common.store.folder import FolderStore
from mapmill_worker.cache.cached_store import CachedStores
from mapmill_worker.cache.disk_cache import DiskCache
from mapmill_worker.cache.reports import CacheReporter
from tests.support.harness import RealCluster, free_port
from tests.worker.scraping import scrape

CHUNK = bytes(CHUNK_BYTES)


class FarStore(FolderStore):
    def local_path(self, path):
        return None

    def ranges(self, path, version):
        return self.stat(path), self.reader(path)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "cache").mkdir()
    return tmp_path / "cache"


def test_executors_share_one_budget_and_the_least_recently_used_goes(folder, tmp_path):
    one, other = DiskCache(folder, 2 * CHUNK_BYTES), DiskCache(folder, 2 * CHUNK_BYTES)
    cache_reporter = CacheReporter(DiskCache(folder, 0))
    one.put("a", CHUNK, tmp_path)
    other.put("b", CHUNK, tmp_path)
    assert cache_reporter.changes() == ({"a", "b"}, set())
    assert other.get("a", CHUNK_BYTES) == CHUNK
    one.put("c", CHUNK, tmp_path)
    assert cache_reporter.changes() == ({"c"}, {"b"})
    assert one.get("b", CHUNK_BYTES) is None
    assert sum(path.stat().st_size == CHUNK_BYTES for path in folder.iterdir()) == 2


@pytest.mark.parametrize("budget", [1, CHUNK_BYTES, 9 * CHUNK_BYTES, "broken"])
def test_any_range_is_the_same_through_the_cache(folder, tmp_path, budget):
    rng = random.Random(1)
    content = rng.randbytes(3 * CHUNK_BYTES + 17)
    (tmp_path / "file").write_bytes(content)
    cache = DiskCache(folder / "missing", 1 << 30) if budget == "broken" else DiskCache(folder, budget)
    stores = CachedStores(FarStore(tmp_path), cache, tmp_path)
    stores.begin(Task(rows={"ranges": [{"blob": {"path": "file"}}]}))
    file = stores.shared.open("file", stores.shared.stat("file").version)
    for _ in range(40):
        start = rng.randrange(4) * CHUNK_BYTES + rng.choice([0, -1, 1, 17, 999])
        size = rng.choice([0, 1, 18, CHUNK_BYTES, 5 * CHUNK_BYTES])
        assert stores.shared.read("file", start, size) == content[start:][:size]
        file.seek(abs(start))
        assert file.read(size) == content[abs(start) :][:size]


def test_a_file_rewritten_in_place_with_its_size_and_time_is_read_anew(folder, tmp_path):
    path, store = tmp_path / "file", FarStore(tmp_path)
    stores = CachedStores(store, DiskCache(folder, 9 * CHUNK_BYTES), tmp_path)
    changed_at = 0
    for content in (b"old", b"new"):
        path.write_bytes(content)
        os.utime(path, (1, 1))
        while path.stat().st_ctime_ns == changed_at:  # The file system's clock moves in steps.
            os.utime(path, (1, 1))
        changed_at = path.stat().st_ctime_ns
        assert stores.shared.open("file", store.stat("file").version).read() == content
    assert [chunk.read_bytes() for chunk in folder.iterdir() if len(chunk.name) == 64] == [b"new"]


def test_a_second_pass_reads_from_the_workers_disks_until_the_file_changes(tmp_path):
    def total(dataset):
        before = scrape(*addresses)
        answer = dataset.map(lambda _, line: [(0, int(line[0]))]).reduce("sum").to_dict()[0]
        grown = scrape(*addresses) - before
        return answer, grown["local_bytes_total"] / (grown["local_bytes_total"] + grown["remote_bytes_total"])

    addresses = [f"127.0.0.1:{free_port()}" for _ in range(2)]
    with RealCluster(tmp_path) as real, real.connect(), mm.options(split_size=3_000_000, backups=False):
        for address in addresses:
            real.add_worker("--http", address, "--cache", "100MB", shared=False)
        real.wait_for_workers(2)
        lines = mm.read_text("shared://input.txt")
        for digit in (1, 2):
            # As with `cp -p`, the second content keeps the inode, the size and the time of the first.
            (real.shared / "input.txt").write_text(f"{digit:<999}\n" * 20_000)
            os.utime(real.shared / "input.txt", (1, 1))
            (first, cold), (second, warm) = total(lines), total(lines)
            assert first == second == digit * 20_000
            assert cold < 0.5 and warm >= 0.9
        stored = lines.cache()
        assert total(stored)[1] < 0.5 and total(stored)[1] >= 0.9
