"""`mapmill fs`: the files that jobs know as shared://."""

import os
import posixpath
import shutil
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import Annotated, BinaryIO

from cyclopts import App, Parameter

from mapmill.cli.flags import LOCAL, ClusterFlags, JsonFlag
from mapmill.cli.output import clock, print_json, print_table
from mapmill_common.errors import InputError, UsageError
from mapmill_common.sizes import format_size
from mapmill_common.store.base import FileInfo, Store
from mapmill_common.store.folder import FolderStore
from mapmill_common.store.locations import SHARED

_PIECE_BYTES = 4 << 20

app = App(name="fs", help="List, copy and delete files in the store. `shared://` may be left out.")


@app.command
def ls(path: str = "", /, *, json: JsonFlag = False, target: ClusterFlags = LOCAL) -> None:
    """List a folder, or show one file.

    Args:
        path: Default: the top of the store.
    """
    with target.connect() as cluster:
        store = cluster.stores.shared
        info = _existing(store, path)
        found = _children(store, info.path) if info.is_folder else [info]
    if json:
        fields = ("path", "size", "is_folder", "modified_at")
        print_json([{field: getattr(info, field) for field in fields} for info in found])
    else:
        print_table([">SIZE", "MODIFIED", "PATH"], map(_row, found))


@app.command
def put(source: Path, path: str = "", /, *, target: ClusterFlags = LOCAL) -> None:
    """Copy a file or folder into the store. Files of the same name are replaced.

    Args:
        source: On this machine.
        path: The new name, or a folder to put it into. Default: the top of the store.
    """
    disk = FolderStore(None)
    found = disk.stat(os.path.abspath(source))
    if found is None:
        raise InputError(f"{source} does not exist")
    with target.connect() as cluster:
        store = cluster.link.remote
        copies = _copies(disk, found, store, path.removeprefix(SHARED))
        store.put_many((new, partial(disk.open, old)) for old, new in copies)


@app.command
def get(path: str, destination: str = ".", /, *, target: ClusterFlags = LOCAL) -> None:
    """Copy a file or folder out of the store. Files of the same name are replaced.

    Args:
        path: In the store.
        destination: The new name, or a folder to put it into.
    """
    disk = FolderStore(None)
    with target.connect() as cluster:
        store = cluster.stores.shared
        for old, new in _copies(store, _existing(store, path), disk, os.path.join(os.getcwd(), destination)):
            with store.open(old) as file, _writer(disk, new) as copy:
                shutil.copyfileobj(file, copy, _PIECE_BYTES)


@app.command
def cat(path: str, /, *more: str, target: ClusterFlags = LOCAL) -> None:
    """Print files as they are. For a folder, print those that a job would read: all the parts of an output.

    Args:
        path: In the store.
        more: Further paths.
    """
    with target.connect() as cluster:
        store = cluster.stores.shared
        for top in [_existing(store, each) for each in (path, *more)]:
            for name in _files(store, top, hidden=False):
                with store.open(name) as file:
                    shutil.copyfileobj(file, sys.stdout.buffer, _PIECE_BYTES)


@app.command
def rm(
    path: str,
    /,
    *more: str,
    recursive: Annotated[bool, Parameter(alias="-r")] = False,
    target: ClusterFlags = LOCAL,
) -> None:
    """Delete files.

    Args:
        path: In the store.
        more: Further paths.
        recursive: Delete folders too, with all that they hold.
    """
    with target.connect() as cluster:
        store = cluster.stores.shared
        found = [_existing(store, each) for each in (path, *more)]
        for info in found:
            if info.is_folder and not recursive:
                raise UsageError(
                    f"{SHARED}{info.path} is a folder: pass -r to delete it with all that it holds"
                )
        for info in found:
            # In S3, a file can have the name of a folder.
            store.delete(f"{info.path}/" if info.is_folder and info.path else info.path)


def _writer(disk: Store, path: str) -> AbstractContextManager[BinaryIO]:
    """As with `cp`, a link, a pipe or a device such as /dev/null is written through, and stays what it is."""
    if os.path.exists(path) and not os.path.isfile(path):
        return open(path, "wb")
    return disk.create(os.path.realpath(path))


def _existing(store: Store, given: str) -> FileInfo:
    path = given.removeprefix(SHARED)
    info = store.stat(path) if path else FileInfo("", 0, "", is_folder=True)
    if info is None:
        raise InputError(f"{SHARED}{path} does not exist")
    return info._replace(path=path.rstrip("/"))


def _children(store: Store, folder: str) -> list[FileInfo]:
    from mapmill_common.layout import OWN_FOLDER

    return sorted(info for info in store.list(folder) if posixpath.normpath(info.path) != OWN_FOLDER)


def _files(store: Store, top: FileInfo, hidden: bool) -> Iterator[str]:
    if not top.is_folder:
        yield top.path
        return
    for child in _children(store, top.path):
        if hidden or not posixpath.basename(child.path).startswith((".", "_")):
            yield from _files(store, child, hidden)


def _copies(source: Store, top: FileInfo, store: Store, path: str) -> Iterator[tuple[str, str]]:
    """Each file under `top` with its new path, by the rules of `cp -r`."""
    if not path or path.endswith("/") or ((there := store.stat(path)) and there.is_folder):
        name = posixpath.basename(top.path)
        path = posixpath.join(path, "" if name == ".." else name)
    for old in _files(source, top, hidden=True):
        yield old, posixpath.join(path, old.removeprefix(top.path).lstrip("/")) if top.is_folder else path


def _row(info: FileInfo) -> list[str]:
    if info.is_folder:
        return ["", clock(info.modified_at) if info.modified_at else "", f"{info.path}/"]
    return [format_size(info.size), clock(info.modified_at), info.path]
