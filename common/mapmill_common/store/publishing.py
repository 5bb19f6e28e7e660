"""Make an output folder appear whole on a file system.

Parts are gathered and synced in a hidden folder beside the target, and one atomic call puts that folder in
place. Whenever the process dies, the target is the old folder or the new one, so nothing needs recovery.
"""

import ctypes
import errno
import fcntl
import glob
import os
import re
import shutil
import stat
import sys
from collections.abc import Sequence
from contextlib import suppress

from mapmill_common.errors import OutputError, OutputExists
from mapmill_common.store.base import Part
from mapmill_common.store.syncing import sync, sync_folders

SUCCESS = "_SUCCESS"
PART_NAME = re.compile(r"part-\d{5,}(\.\w+)*")
_STAGING = ".mapmill-staging-"
_ACL = "system.posix_acl_access"
_AT_FDCWD = -100
_NO_REPLACE, _EXCHANGE = (4, 2) if sys.platform == "darwin" else (1, 2)


def check_destination(folder: str, overwrite: bool) -> None:
    if os.path.lexists(folder):
        _check_existing(folder, overwrite)
    _check_writable(folder, _existing_above(folder) or os.curdir)


def _existing_above(folder: str) -> str:
    above = os.path.dirname(folder)
    while above and not os.path.lexists(above):
        above = os.path.dirname(above)
    return above


def _check_existing(folder: str, overwrite: bool) -> None:
    if not os.path.isdir(folder):
        raise OutputExists(f"{folder} exists and is not a folder")
    if not overwrite:
        raise already_exists(folder)
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        check_replaceable(folder, entry.name, entry.is_dir())
    if os.path.ismount(folder):
        raise OutputError(f"cannot replace {folder}, which is a mount point: name a folder inside it")
    _check_writable(folder, folder)


def _check_writable(folder: str, place: str) -> None:
    if not os.path.isdir(place):
        raise OutputError(f"cannot write {folder}: {place} is not a folder")
    if not os.access(place, os.W_OK | os.X_OK):
        raise OutputError(f"cannot write {folder}: {place} is read-only for this user")


def already_exists(folder: str) -> OutputExists:
    return OutputExists(f"{folder} already exists; pass overwrite=True to replace it")


def is_published_name(name: str) -> bool:
    return name == SUCCESS or bool(PART_NAME.fullmatch(name))


def check_replaceable(folder: str, name: str, is_folder: bool) -> None:
    if is_folder or not is_published_name(name):
        raise OutputExists(
            f"{folder} is not overwritten, because it holds {name!r}, which is not a part file"
        )


def publish(folder: str, parts: Sequence[Part], overwrite: bool) -> None:
    check_destination(folder, overwrite)
    parent, top = os.path.dirname(folder), _existing_above(folder)
    staging = os.path.join(parent, _STAGING + os.urandom(8).hex())
    try:
        os.makedirs(parent, exist_ok=True)
        _sweep(parent)
        held = _make_locked(staging)
        try:
            copy_access(folder, staging)
            old_part = min(glob.glob(os.path.join(glob.escape(folder), "part-*")), default=None)
            targets = [os.path.join(staging, part.name) for part in parts]
            for part, target in zip(parts, targets, strict=True):
                _place(part, target, old_part)
            for target in targets:  # after all the links, so that one commit of the file system covers them
                sync(target)
            open(os.path.join(staging, SUCCESS), "xb").close()
            os.fsync(held)
            _swap_in(staging, folder, overwrite)
            with suppress(OSError):  # The output has appeared, so the job must not fail now.
                sync_folders([parent], top)
        finally:
            os.close(held)
    except OSError as error:
        raise OutputError(f"cannot write {folder}: {error}") from error
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def finish(folder: str) -> None:
    """Sync and clean up after a publisher that died once its folder had appeared."""
    parent = os.path.dirname(folder)
    with suppress(OSError):
        sync(parent)
        _sweep(parent)


def _make_locked(staging: str) -> int:
    """Make and lock the staging folder. If another publisher sweeps it away first, make it again."""
    while True:
        os.mkdir(staging)
        try:
            held = os.open(staging, os.O_RDONLY)
        except FileNotFoundError:
            continue
        with suppress(OSError):  # without locks, `_sweep` removes nothing
            fcntl.flock(held, fcntl.LOCK_SH)
        if os.path.isdir(staging):
            return held
        os.close(held)


def _sweep(parent: str) -> None:
    """Remove the staging folders of killed publishers. A live publisher holds a lock on its own."""
    for name in os.listdir(parent):
        if name.startswith(_STAGING):
            path = os.path.join(parent, name)
            with suppress(OSError):
                held = os.open(path, os.O_RDONLY)
                try:
                    fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    if os.path.samestat(os.fstat(held), os.stat(path)):
                        shutil.rmtree(path)
                finally:
                    os.close(held)


def copy_access(old: str | None, new: str) -> None:
    """Copy the group, ACL and mode, so that what replaces a private file or folder is private too."""
    if old is None:
        return
    with suppress(OSError):  # nothing is replaced, or the file system has no modes
        status = os.stat(old)
        mode = status.st_mode & (0o7777 if stat.S_ISDIR(status.st_mode) else 0o777)
        if hasattr(os, "getxattr"):
            with suppress(OSError):
                os.setxattr(new, _ACL, os.getxattr(old, _ACL))
        try:
            os.chown(new, -1, status.st_gid)
        except OSError:
            mode &= ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3  # another group gets no more than anyone
        os.chmod(new, mode)


def _place(part: Part, target: str, old_part: str | None) -> None:
    if _linked(part.store.local_path(part.path), target):
        copy_access(old_part, target)
        return
    with part.store.open(part.path) as source, open(target, "xb") as copy:
        copy_access(old_part, target)
        shutil.copyfileobj(source, copy, 1 << 20)


def _linked(source: str | None, target: str) -> bool:
    if source is not None:
        with suppress(OSError):  # another device, or no hard links
            os.link(source, target)
            return True
    return False


def _swap_in(staging: str, folder: str, overwrite: bool) -> None:
    try:
        if not _rename(staging, folder, _NO_REPLACE):
            os.rename(staging, folder)  # still refuses a folder that holds anything
        return
    except OSError as error:
        if error.errno not in (errno.EEXIST, errno.ENOTEMPTY):
            raise
    if not overwrite:
        raise already_exists(folder)
    check_destination(folder, overwrite)
    if not _rename(staging, folder, _EXCHANGE):
        aside = f"{folder}.replaced-{os.urandom(4).hex()}"
        os.rename(folder, aside)
        try:
            os.rename(staging, folder)
        except OSError:
            os.rename(aside, folder)
            raise
        shutil.rmtree(aside, ignore_errors=True)  # NFS keeps a file that is still open somewhere.


def _rename(source: str, target: str, flag: int) -> bool:
    """False where the C library or the file system lacks this kind of rename."""
    libc = ctypes.CDLL(None, use_errno=True)
    old, new = os.fsencode(source), os.fsencode(target)
    if hasattr(libc, "renameat2"):
        status = libc.renameat2(_AT_FDCWD, old, _AT_FDCWD, new, flag)
    elif hasattr(libc, "renamex_np"):
        status = libc.renamex_np(old, new, flag)
    else:
        return False
    code = ctypes.get_errno() if status else 0
    if code not in (0, errno.EINVAL, errno.ENOSYS, errno.ENOTSUP):
        raise OSError(code, os.strerror(code), target)
    return not code
