"""The files that a command line names: its input, and what is shipped to the commands."""

import errno
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from typing import NamedTuple

from mapmill.paths.expansion import NoMatch, Paths, location
from mapmill.session.session import Session
from mapmill.streaming.flags import Flags
from mapmill.streaming.settings import RECURSIVE, BadSetting
from mapmill_common.errors import InputError
from mapmill_common.proto.job_pb2 import Blob, InputFile, ShippedFile
from mapmill_common.store.locations import Stores, is_plain

_FILE_URI = re.compile("^file:(//)?/")
_PACKINGS = {
    ShippedFile.ZIP: (".zip", ".jar"),
    ShippedFile.TAR: (".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz"),
}
# Hadoop would decompress files with these endings, so passing on their bytes would be a wrong result.
_UNREADABLE = (b".deflate", b".snappy", b".lz4", b".lzo")


def place(path: str) -> str:
    return location(_FILE_URI.sub("/", path))


def input_files(given: list[str], stores: Stores, recursive: bool) -> list[InputFile]:
    patterns = [pattern for entry in given for pattern in re.findall(r"(?:\{[^{}]*\}|[^,])+", entry)]
    if not patterns:
        raise InputError("-input names no path")
    files = [file for pattern in patterns for file in _matches(pattern, stores, recursive)]
    for file in files:
        if file.name.endswith(_UNREADABLE):
            raise InputError(f"cannot decompress {os.fsdecode(file.name)}; use gzip, bzip2, xz or zstd")
    return files


def _matches(pattern: str, stores: Stores, recursive: bool) -> list[InputFile]:
    files: list[InputFile] = []
    missing = None
    for choice in _choices(pattern):
        choice = _FILE_URI.sub("/", choice).replace("[^", "[!")
        try:
            found = Paths(choice, any_table=True, like_hadoop=True).files(stores).files
        except NoMatch as error:  # one choice that matches is enough
            missing = error
            continue
        for file in found:
            name = os.fsdecode(file.name)
            if not recursive and name.count("/") > os.path.join(os.path.expanduser(choice), "").count("/"):
                raise InputError(
                    f"{name} is in a subfolder of the input; to read it, add -D {RECURSIVE}=true"
                )
            file.name = os.fsencode(os.path.abspath(name) if is_plain(name) else name)
        files += found
    if missing and not files:
        raise missing
    return files


def _choices(pattern: str) -> Iterator[str]:
    """`a{b,c}` gives ab and ac."""
    if not (braces := re.search(r"\{([^{}]*)\}", pattern)):
        yield pattern
        return
    for choice in braces[1].split(","):
        yield from _choices(pattern[: braces.start()] + choice + pattern[braces.end() :])


class Shipment(NamedTuple):
    location: str
    is_archive: bool


def shipments(flags: Flags) -> dict[str, Shipment]:
    """The files to ship, by their names in the commands' working folder."""
    named: dict[str, Shipment] = {}
    for entries, is_archive in ((flags.files, False), (flags.archives, True)):
        for entry in filter(None, ",".join(entries).split(",")):
            path, _, alias = entry.partition("#")
            source = place(path)
            shipment = Shipment(os.path.abspath(source) if is_plain(source) else source, is_archive)
            name = alias or os.path.basename(shipment.location)
            if named.setdefault(name, shipment) != shipment:
                raise BadSetting(f"two shipped files are called {name}; rename one with PATH#NAME")
    return named


def ship(name: str, shipment: Shipment, cluster: Session) -> ShippedFile:
    source = shipment.location
    store, path = cluster.stores.resolve(source)
    info = store.stat(path)
    if info is None:
        raise FileNotFoundError(errno.ENOENT, "there is no such file to ship", source)
    endings = _PACKINGS.items() if shipment.is_archive else ()
    packing = next((kind for kind, ends in endings if source.lower().endswith(ends)), ShippedFile.NONE)
    with tempfile.TemporaryDirectory() as scratch:
        copy = os.path.join(scratch, "copy")
        if info.is_folder and is_plain(source):
            source, packing = shutil.make_archive(copy, "tar", source), ShippedFile.TAR
        elif info.is_folder:
            raise BadSetting(f"{source} is a folder in a store; ship its files, or an archive of them")
        elif not is_plain(source):
            with store.open(path) as remote, open(copy, "wb") as local:
                shutil.copyfileobj(remote, local)
            source = copy
        return ShippedFile(name=name, blob=Blob(path=cluster.upload_file(source)), packing=packing)
