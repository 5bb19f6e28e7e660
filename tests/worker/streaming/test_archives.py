import io
import os
import tarfile

import pytest

from mapmill_common.errors import InputError
from mapmill_common.proto.job_pb2 import ShippedFile
from mapmill_worker.streaming.archives import unpack

KIT = ShippedFile(name="kit", packing=ShippedFile.TAR)


def pack(path, *members):
    """Each member is a name, a type and the target of a link."""
    with tarfile.open(path, "w") as archive:
        for name, kind, target in members:
            member = tarfile.TarInfo(name)
            member.type, member.linkname, member.size = kind, target, int(kind == tarfile.REGTYPE)
            archive.addfile(member, io.BytesIO(b"x"))
    return path


def test_a_folder_is_unpacked_on_a_python_whose_tarfile_has_no_filters(tmp_path, monkeypatch):
    def as_in_3_11_2(archive, path=".", members=None, *, numeric_owner=False):
        extractall(archive, path, members, numeric_owner=numeric_owner)

    extractall = tarfile.TarFile.extractall
    monkeypatch.setattr(tarfile.TarFile, "extractall", as_in_3_11_2)
    for name in ("data_filter", "tar_filter"):
        monkeypatch.delattr(tarfile, name, raising=False)
    kit = pack(
        tmp_path / "kit",
        ("./bin", tarfile.DIRTYPE, ""),
        ("/bin/tool", tarfile.REGTYPE, ""),
        ("bin/same", tarfile.LNKTYPE, "bin/tool"),
        ("bin/python", tarfile.SYMTYPE, "/usr/bin/python3"),
    )
    unpack(KIT, kit)
    assert (kit / "bin/tool").read_text() == (kit / "bin/same").read_text() == "x"
    assert os.readlink(kit / "bin/python") == "/usr/bin/python3"


@pytest.mark.parametrize(
    "members",
    [
        [("../escaped", tarfile.REGTYPE, "")],
        [("up", tarfile.SYMTYPE, ".."), ("up/escaped", tarfile.REGTYPE, "")],
        [("out", tarfile.SYMTYPE, "../escaped"), ("out", tarfile.REGTYPE, "")],
        [("pipe", tarfile.FIFOTYPE, "")],
    ],
)
def test_a_member_that_leads_out_or_is_no_file_is_refused(tmp_path, members):
    with pytest.raises(InputError, match="cannot unpack the archive kit"):
        unpack(KIT, pack(tmp_path / "kit", *members))
    assert os.listdir(tmp_path) == ["kit"]
