import os
from pathlib import Path

import pytest

import mapmill as mm
from mapmill.session import uploads
from mapmill.session.upload_packs import Packs
from mapmill.session.uploads import Uploads
from mapmill_common.limits import SMALL_FILE_BYTES
from mapmill_common.store.folder import FolderStore


def test_an_edit_that_keeps_size_and_time_is_a_new_upload(tmp_path):
    store = FolderStore(tmp_path / "store")
    sender, path = Uploads(store, lambda: "id"), tmp_path / "in.txt"
    contents = []
    for text in (b"old", b"new"):
        path.write_bytes(text)
        os.utime(path, (1, 1))
        contents.append(store.read(sender.put_files([str(path)])[0].path, 0, 10))
    assert contents == [b"old", b"new"]


def test_a_file_that_changes_while_it_is_sent_is_named_and_not_stored(tmp_path):
    (path := tmp_path / "in.txt").write_bytes(b"old")

    class EditedMeanwhile(FolderStore):
        def create(self, name):
            path.write_bytes(b"new")
            return super().create(name)

    with pytest.raises(mm.MapmillError, match=r"in\.txt has changed"):
        Uploads(EditedMeanwhile(tmp_path / "store"), lambda: "id").put_files([str(path)])
    assert not [found for found in (tmp_path / "store").rglob("*") if found.is_file()]


def small_files(folder, numbers):
    for number in numbers:
        (folder / f"{number:05}.txt").write_bytes(b"%d\n" % number * 20_000)
    return {str(path): path.stat().st_size for path in sorted(folder.glob("*.txt"))}


def test_small_files_share_packs_and_a_new_one_leaves_most_as_they_were(tmp_path):
    store = FolderStore(tmp_path / "store")
    packs = Packs(Uploads(store, lambda: "id"))
    before = packs.put(small_files(tmp_path, range(1, 400)))
    after = packs.put(small_files(tmp_path, [0]))
    for path, place in after.items():
        assert store.read(*place) == Path(path).read_bytes()
    old, new = ({place.pack for place in places.values()} for places in (before, after))
    assert 2 < len(old) < 60
    assert len(new - old) <= 2


def test_a_pack_is_sent_again_after_an_edit_or_its_loss(tmp_path, monkeypatch):
    monkeypatch.setattr(uploads, "_CLOCK_TICK_SECONDS", -1)
    store, path = FolderStore(tmp_path / "store"), tmp_path / "in.txt"
    packs = Packs(Uploads(store, lambda: "id"))
    path.write_bytes(b"old")
    store.delete(packs.put({str(path): 3})[str(path)].pack)
    assert store.read(*packs.put({str(path): 3})[str(path)]) == b"old"
    path.write_bytes(b"newer")
    assert store.read(*packs.put({str(path): 3})[str(path)]) == b"newer"


def test_a_small_file_that_has_grown_large_or_gone_is_named(tmp_path):
    packs, path = Packs(Uploads(FolderStore(tmp_path / "store"), lambda: "id")), tmp_path / "in.txt"
    with pytest.raises(mm.MapmillError, match=r"cannot read .*in\.txt"):
        packs.put({str(path): 3})
    path.write_bytes(bytes(SMALL_FILE_BYTES + 1))
    with pytest.raises(mm.MapmillError, match=r"in\.txt has changed"):
        packs.put({str(path): 3})
