import os

import pytest

import mapmill as mm
from mapmill.uploads import Uploads
from mapmill_common.store.folder import FolderStore


def test_an_edit_that_keeps_size_and_time_is_a_new_upload(tmp_path):
    store = FolderStore(tmp_path / "store")
    uploads, path = Uploads(store, lambda: "id"), tmp_path / "in.txt"
    contents = []
    for text in (b"old", b"new"):
        path.write_bytes(text)
        os.utime(path, (1, 1))
        contents.append(store.read(uploads.put_files([str(path)])[0].path, 0, 10))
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
