"""What the master has acknowledged is on disk, and stays."""

import os
import stat
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

import mapmill as mm
from mapmill.cli import files
from mapmill.cli.flags import ClusterFlags
from mapmill_common.store.folder import FolderStore
from mapmill_master.storage.upload_locks import UploadLocks
from tests.master.live import PATIENCE, SECRET, LiveMaster


@pytest.fixture
def master(tmp_path):
    master = LiveMaster(tmp_path)
    yield master
    master.stop()


class Disk:
    """What a loss of power would leave: only the content and the names that were synced."""

    def __init__(self, monkeypatch):
        self.synced = {}
        fsync = os.fsync

        def recorded(descriptor):
            status = os.fstat(descriptor)
            is_folder = stat.S_ISDIR(status.st_mode)
            self.synced[status.st_ino] = os.listdir(descriptor) if is_folder else status.st_size
            fsync(descriptor)

        monkeypatch.setattr(os, "fsync", recorded)

    def holds(self, top, path):
        names = [name for name in (path, *path.parents) if top in name.parents]
        return self.synced.get(path.stat().st_ino) == path.stat().st_size and all(
            name.name in self.synced.get(name.parent.stat().st_ino, ()) for name in names
        )


def test_files_that_were_put_outlast_a_loss_of_power(master, tmp_path, monkeypatch):
    (tmp_path / "kit/deep").mkdir(parents=True)
    (tmp_path / "kit/small").write_bytes(b"x")
    (tmp_path / "kit/deep/large").write_bytes(bytes(5 << 20))
    monkeypatch.setenv("MAPMILL_SECRET", SECRET)
    disk = Disk(monkeypatch)
    files.put(tmp_path / "kit", "new/folder", target=ClusterFlags(master=master.address))
    for name in ("small", "deep/large"):
        assert disk.holds(master.shared, master.shared / "new/folder" / name)


def test_an_upload_outlasts_a_loss_of_power(master, monkeypatch):
    disk = Disk(monkeypatch)
    with closing(mm.connect(master.address, SECRET)) as cluster:
        assert disk.holds(master.shared, master.shared / cluster.link.uploads.put_bytes(b"content"))


def test_the_uploads_of_a_cluster_that_ends_with_its_script_wait_for_no_disk(cluster, monkeypatch):
    disk = Disk(monkeypatch)
    cluster.link.uploads.put_bytes(os.urandom(8))
    assert disk.synced == {}


def test_an_upload_that_is_used_again_just_as_it_is_deleted_is_there(master, monkeypatch):
    def upload():
        with closing(mm.connect(master.address, SECRET)) as cluster:
            return master.shared / cluster.link.uploads.put_bytes(b"content")

    def slow_delete(store, path):
        deleting.set()
        assert client_has_asked.wait(PATIENCE)
        delete(store, path)
        deleted.set()

    def noted_lock(locks, path):
        if deleting.is_set():
            client_has_asked.set()
        return lock(locks, path)

    deleting, client_has_asked, deleted = (threading.Event() for _ in range(3))
    delete, lock = FolderStore.delete, UploadLocks.of
    os.utime(upload(), (0, 0))
    master.stop()
    monkeypatch.setattr(FolderStore, "delete", slow_delete)
    monkeypatch.setattr(UploadLocks, "of", noted_lock)
    master.start()  # Its first round finds the upload expired.
    assert deleting.wait(PATIENCE)
    with ThreadPoolExecutor(1) as pool:
        again = pool.submit(upload)
        again.add_done_callback(lambda _: client_has_asked.set())
    assert deleted.wait(PATIENCE)
    assert again.result().read_bytes() == b"content"


def test_a_client_that_writes_to_the_folder_itself_renews_an_old_upload(cluster):
    content = os.urandom(8)
    path = cluster.stores.shared.local_path(cluster.link.uploads.put_bytes(content))
    os.utime(path, (0, 0))
    cluster.link.uploads.put_bytes(content)
    assert os.stat(path).st_mtime > 0
