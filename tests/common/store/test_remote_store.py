"""The store through a real master's file service."""

import errno
import io
import os
import random
import resource
import sys
from contextlib import closing, contextmanager
from functools import partial

import psutil
import pytest

from mapmill_common import layout
from mapmill_common.errors import InputError, OutputExists, StoreError
from mapmill_common.rpc.connection import Connection
from mapmill_common.store.folder import FolderStore
from mapmill_common.store.remote import RemoteStore
from tests.support.harness import RealCluster, wait_until

CONTENT = random.Random(1).randbytes(3 << 20)


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    with RealCluster(tmp_path_factory.mktemp("files")) as real:
        yield real


@pytest.fixture(scope="module")
def connection(real):
    with closing(Connection(real.address, real.secret)) as connection:
        yield connection


@pytest.fixture
def store(connection):
    return RemoteStore(connection)


def write(store, path, content=b"x"):
    with store.create(path) as file:
        file.write(content)


def test_reads_agree_with_the_folder_behind_it(real, store):
    folder = FolderStore(real.shared)
    write(store, "reads/big", CONTENT)
    write(store, "reads/empty", b"")
    assert sorted(store.list("reads")) == sorted(folder.list("reads"))
    assert store.stat("reads") == folder.stat("reads")
    for path in ("reads/big", "reads/empty"):
        for start in (0, 7, 1 << 20, len(CONTENT), len(CONTENT) + 9, -5, -(4 << 20)):
            for size in (0, 3, 1 << 20, 9 << 20):
                assert store.read(path, start, size) == folder.read(path, start, size)
    with store.open("reads/big") as file:
        assert file.read() == CONTENT
        assert (file.seek(-4, os.SEEK_END), file.read(9)) == (len(CONTENT) - 4, CONTENT[-4:])
    with pytest.raises(FileNotFoundError, match="reads/none"):
        store.open("reads/none")
    with pytest.raises(FileNotFoundError, match="reads/none"):
        store.read("reads/none", 0, 1)
    with pytest.raises(IsADirectoryError):
        store.read("reads", 0, 1)
    with pytest.raises(OutputExists):
        store.check_destination("reads", False)


def test_many_small_files_are_written_listed_and_deleted(store):
    paths = [f"many/{i}" for i in range(2_100)]
    store.put_many((path, partial(io.BytesIO, path.encode())) for path in paths)
    assert [info and info.size for info in store.stat_many(["none", *paths])] == [None, *map(len, paths)]
    assert {info.path for info in store.list("many")} == set(paths)
    store.delete("many")
    assert store.stat("many") is None


def test_of_two_writes_of_a_path_in_one_call_the_later_stays(real, store):
    store.put_many(("twice/file", partial(io.BytesIO, content)) for content in (b"first", b"second"))
    assert [path.read_bytes() for path in (real.shared / "twice").iterdir()] == [b"second"]


def test_a_file_that_changes_is_never_read_as_a_mixture(store):
    write(store, "changing", CONTENT)
    with store.open("changing") as file:
        file.read(1)
        write(store, "changing", CONTENT[::-1])
        with pytest.raises(InputError, match="changed"):
            file.read()


def test_a_write_that_fails_leaves_nothing(real, store):
    @contextmanager
    def failing():
        yield io.BytesIO(CONTENT)
        raise InputError("it changed")

    with pytest.raises(InputError):
        store.put_many([("failed/first", io.BytesIO), ("failed/file", failing)])
    wait_until(lambda: os.listdir(real.shared / "failed") == [])


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can limit a running process")
def test_an_error_of_the_masters_disk_arrives_as_it_is(real, store):
    master = psutil.Process(real.master.pid)
    before = master.rlimit(resource.RLIMIT_FSIZE)
    master.rlimit(resource.RLIMIT_FSIZE, (1 << 20, before[1]))
    try:
        with pytest.raises(OSError) as caught:
            write(store, "full/file", CONTENT * 5)
        assert caught.value.errno == errno.EFBIG
    finally:
        master.rlimit(resource.RLIMIT_FSIZE, before)
    wait_until(lambda: os.listdir(real.shared / "full") == [])


def test_a_write_is_sent_again_after_the_master_died_in_it(real, store):
    class Fatal(io.BytesIO):
        def read(self, size):
            if self.tell() and not restarts:
                restarts.append(real.master.restart())
            return super().read(size)

    restarts = []
    store.put_many([("again", partial(Fatal, CONTENT))])
    assert restarts and (real.shared / "again").read_bytes() == CONTENT


def test_no_path_leaves_the_store(real, store):
    outside = real.folder / "outside"
    outside.mkdir()
    (outside / "file").write_text("private")
    (real.shared / "link").symlink_to(outside)
    actions = [store.stat, store.open, store.list, store.delete, partial(write, store)]
    for path in ("../outside/file", str(outside / "file"), "link/file", "a/../../outside/file"):
        for action in [*actions, lambda path: store.read(path, 0, 9)]:
            with pytest.raises(StoreError, match="leads out of the store"):
                action(path)
    assert "link" not in [info.path for info in store.list("")]
    store.delete("link")
    assert (outside / "file").read_text() == "private"


def test_the_clusters_own_folder_takes_only_uploads_and_outputs(real, store, connection):
    upload = layout.upload_path(connection.cluster_id, "digest")
    write(store, upload)
    write(store, layout.output_path(layout.job_folder(connection.cluster_id, "job"), 0, 1, 2))
    (real.shared / "alias").symlink_to(".mapmill")
    for path in (
        ".mapmill",
        "./.mapmill/",
        "a/../.mapmill",
        upload,
        f"alias/{connection.cluster_id}",
        "",
        ".",
    ):
        with pytest.raises(StoreError):
            store.delete(path)
    for path in (".mapmill", ".mapmill/notes", "alias/notes", layout.upload_path("other", "digest"), ""):
        with pytest.raises(StoreError):
            write(store, path)
    assert store.read(upload, 0, 9) == b"x"


def test_asking_for_an_upload_counts_as_use_and_not_as_a_change(real, store, connection):
    upload = layout.upload_path(connection.cluster_id, "old")
    write(store, upload)
    os.utime(real.shared / upload, (1_000, 1_000))
    before = FolderStore(real.shared).stat(upload)
    assert store.stat(upload).version == before.version
    assert (real.shared / upload).stat().st_mtime > before.modified_at
