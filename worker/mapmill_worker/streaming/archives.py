"""Unpack a shipped archive, without letting it write outside its folder."""

import os
import tarfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

from mapmill_common.errors import InputError
from mapmill_common.proto.job_pb2 import ShippedFile


def unpack(file: ShippedFile, target: Path) -> None:
    """Replace the archive at `target` with a folder of its content."""
    with target.open("rb") as packed:
        target.unlink()
        target.mkdir()
        try:
            if file.packing == ShippedFile.ZIP:
                zipfile.ZipFile(packed).extractall(target)
            else:
                with tarfile.open(fileobj=packed) as archive:
                    # Python has filters only from 3.11.4, so the members are checked here on every version.
                    archive.extraction_filter = lambda member, _: member
                    archive.extractall(target, _checked(archive, target.resolve()), numeric_owner=True)
        except (zipfile.BadZipFile, tarfile.TarError, EOFError) as error:
            raise InputError(f"cannot unpack the archive {file.name}: {error}") from None


def _checked(archive: tarfile.TarFile, folder: Path) -> Iterator[tarfile.TarInfo]:
    """Check each member just before it is written, so that links among earlier members are followed."""
    for member in archive:
        member.name = member.name.lstrip("/")
        if member.isdev():
            raise tarfile.TarError(f"{member.name!r} is a device or a pipe")
        # Symbolic links may lead out, as a virtual environment's do. A hard link would get the new mode.
        for name in (member.name, member.linkname) if member.islnk() else (member.name,):
            if not Path(os.path.realpath(folder / name)).is_relative_to(folder):
                raise tarfile.TarError(f"{name!r} lies outside the archive's folder")
        member.mode, member.uid, member.gid = 0o755, os.geteuid(), os.getegid()
        yield member
