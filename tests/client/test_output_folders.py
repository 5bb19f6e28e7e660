"""Which parts an output folder gets, who may read them, and which places are refused."""

import os
import stat
from pathlib import Path

import pytest

import mapmill as mm
from mapmill.launchers import master_and_worker
from mapmill_common.errors import OutputError
from mapmill_common.store import publishing
from mapmill_worker.supervisor.worker import WorkerSettings
from tests.support.harness import read_folder

pytestmark = pytest.mark.usefixtures("cluster")


@pytest.fixture
def lines(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in.txt").write_text("alpha beta gamma\nbeta\n")
    return mm.read_text("in.txt")


def test_empty_parts_are_left_out_but_an_empty_result_has_one(lines):
    lines.write_text("out")
    assert read_folder("out") == {
        "_SUCCESS": b"",
        "part-00000.txt": b"alpha beta gamma\n",
        "part-00001.txt": b"beta\n",
    }
    lines.write_csv("table")
    assert list(read_folder("table")) == ["_SUCCESS", "part-00000.csv", "part-00001.csv"]
    lines.filter(lambda key, value: False).write_text("none")
    assert read_folder("none") == {"_SUCCESS": b"", "part-00000.txt": b""}


@pytest.mark.parametrize("write", ["write_text", "write_csv"])
def test_a_chosen_number_of_parts_is_kept(lines, write):
    getattr(lines.reduce(lambda key, values: len(list(values)), partitions=5), write)("partitions")
    getattr(mm.from_pairs({1: 2}, splits=3), write)("splits")
    assert [len(list(Path(name).glob("part-*"))) for name in ("partitions", "splits")] == [5, 3]


@pytest.mark.parametrize("links", [True, False])
def test_overwriting_a_private_folder_keeps_it_private(lines, links):
    lines.write_text("out")
    os.chmod("out", 0o710)
    for part in Path("out").glob("part-*"):
        part.chmod(0o600)
    if links:
        lines.write_text("out", overwrite=True)
    else:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(publishing, "_linked", lambda *_: False)
            disk = mm.last_job().cluster.stores.disk
            part = publishing.Part("part-00000.txt", disk, os.path.abspath("in.txt"))
            publishing.publish(os.path.abspath("out"), [part], overwrite=True)
    assert stat.S_IMODE(os.stat("out").st_mode) == 0o710
    assert {stat.S_IMODE(part.stat().st_mode) for part in Path("out").glob("part-*")} == {0o600}


def test_a_place_that_cannot_be_written_is_refused_before_any_work(lines, tmp_path):
    ran = tmp_path / "ran"
    with pytest.raises(OutputError, match=r"in\.txt is not a folder"):
        lines.map_values(lambda value: ran.touch()).write_text("in.txt/deep/out")
    assert not ran.exists()


@pytest.fixture
def synced(monkeypatch):
    """The size of each file that is synced, and its number of links. Publishing makes the second."""
    seen, fsync = [], os.fsync

    def noting(descriptor):
        status = os.fstat(descriptor)
        if stat.S_ISREG(status.st_mode):
            seen.append((status.st_size, status.st_nlink))
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", noting)
    return seen


def test_each_part_is_synced_before_it_appears_in_a_store_that_lasts(lines, synced, monkeypatch):
    monkeypatch.setattr(
        master_and_worker, "WorkerSettings", lambda *given, **_: WorkerSettings(*given, in_process=True)
    )
    with mm.local(inline=True):
        lines.write_text("out")
    assert sorted(synced) == [(5, 1), (5, 2), (17, 1), (17, 2)]


def test_an_embedded_cluster_syncs_each_part_once_as_it_publishes(lines, synced):
    with mm.local(inline=True):
        lines.write_text("out")
    assert sorted(synced) == [(5, 2), (17, 2)]
