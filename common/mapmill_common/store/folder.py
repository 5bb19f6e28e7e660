"""A store that is a folder: the shared volume, or this machine's whole file system."""

import io
import os
import shutil
import stat
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from typing import BinaryIO

from mapmill_common.errors import StoreError
from mapmill_common.layout import OWN_FOLDER, OWN_VERSION, is_attempt_output, version_at
from mapmill_common.store import publishing, syncing
from mapmill_common.store.base import FileInfo, Part, Store


class FolderStore(Store):
    def __init__(self, root: str | os.PathLike[str] | None, temporary: bool = False) -> None:
        """No path leads out of `root`. With None, paths are absolute and may lead anywhere.

        A `temporary` store is private to one script, and nobody reads it after a loss of power. So its own
        folder is not searched for links, and no writer waits for the disk.
        """
        self._temporary = temporary
        self.root = None if root is None else os.path.realpath(root)

    def local_path(self, path: str) -> str:
        return self._resolve(path)

    def stat(self, path: str) -> FileInfo | None:
        try:
            return _info(path, os.stat(self._resolve(path)))
        except (FileNotFoundError, NotADirectoryError):
            return None

    def list(self, folder: str) -> Iterator[FileInfo]:
        try:
            entries = list(os.scandir(self._resolve(folder)))
        except (FileNotFoundError, NotADirectoryError):
            return
        prefix = os.path.join(folder, "")
        for entry in entries:
            if self.root is not None and entry.is_symlink() and not self._holds(os.path.realpath(entry)):
                continue
            try:
                status = entry.stat()
            except FileNotFoundError:  # deleted since the listing, or a link to nothing
                continue
            yield _info(prefix + entry.name, status)

    def open(self, path: str, version: str = "") -> BinaryIO:
        return open(self._resolve(path), "rb")

    def read(self, path: str, start: int, size: int) -> bytes:
        return self.reader(path)(start, size)

    def reader(self, path: str) -> Callable[[int, int], bytes]:
        return partial(_read, self._resolve(path))

    def read_pinned(self, path: str, size: int, version: str) -> bytes | None:
        try:
            descriptor = os.open(self._resolve(path), os.O_RDONLY)
            try:
                content, status = os.read(descriptor, size), os.fstat(descriptor)
            finally:
                os.close(descriptor)
        except OSError:
            return None
        return (
            content if len(content) == status.st_size == size and _version(path, status) == version else None
        )

    def create(self, path: str, synced: bool = False) -> AbstractContextManager[BinaryIO]:
        # An upload is about to be read, so it stays in the page cache. A part seldom is.
        kind = partial(syncing.WriteBehind, keep_cached=not is_attempt_output(path)) if synced else io.FileIO
        if self._temporary and is_attempt_output(path):
            # Nothing reads an attempt's file before the attempt has won, so it needs no draft.
            return io.BufferedWriter(kind(self.place_for(path), "x"))
        return _whole_file(self.place_for(path), kind, synced and not self._temporary)

    def sync_names(self, paths: Iterable[str]) -> None:
        if not self._temporary:
            folders = {os.path.dirname(self._resolve(path)) for path in paths}
            syncing.sync_folders(folders, os.path.dirname(self.root or "/"))

    def place_for(self, path: str) -> str:
        """The absolute path for a new file. Its parent folders are made."""
        target = self._resolve(path)
        folder = os.path.dirname(target)
        if not os.path.isdir(folder):
            with suppress(OSError):  # Mostly only the last folder is missing.
                if path.count("/") > 1:
                    os.mkdir(folder)
                    return target
            if self.root is not None and path.startswith(f"{OWN_FOLDER}/"):
                os.makedirs(os.path.join(self.root, OWN_FOLDER), mode=0o700, exist_ok=True)
            os.makedirs(folder, exist_ok=True)
        return target

    def touch(self, path: str) -> None:
        os.utime(self._resolve(path))

    def delete(self, path: str) -> None:
        folder, name = os.path.split(path.rstrip("/"))
        if name in ("", ".", ".."):
            raise StoreError(f"{path!r} cannot be deleted: name a file or folder inside the store")
        # Only the parent is resolved, so that deleting a link spares what it points to.
        target = os.path.join(self._resolve(folder), name)
        with suppress(FileNotFoundError):
            if os.path.isdir(target) and not os.path.islink(target):
                shutil.rmtree(target)
            else:
                os.unlink(target)

    def check_destination(self, folder: str, overwrite: bool) -> None:
        publishing.check_destination(self._destination(folder), overwrite)

    def publish(self, folder: str, parts: Sequence[Part], overwrite: bool) -> None:
        publishing.publish(self._destination(folder), parts, overwrite)

    def finish_publishing(self, folder: str, parts: Sequence[Part]) -> None:
        publishing.finish(self._destination(folder))

    def _destination(self, folder: str) -> str:
        target = os.path.realpath(self._resolve(folder))
        if self.root is not None and os.path.relpath(target, self.root).split("/")[0] in (".", OWN_FOLDER):
            raise StoreError(f"{folder!r} cannot hold output: name a folder of your own inside the store")
        return target

    def _resolve(self, path: str) -> str:
        if self.root is None:
            return path
        if self._temporary and path.startswith(f"{OWN_FOLDER}/") and ".." not in path:
            return f"{self.root}/{path}"
        if not path.startswith("/") and "\0" not in path:
            target = _followed(self.root, path)
            if self._holds(target):
                return target
        raise StoreError(f"{path!r} leads out of the store")

    def _holds(self, real_path: str) -> bool:
        return f"{real_path}/".startswith(os.path.join(self.root or "/", ""))


def _followed(root: str, path: str) -> str:
    """Resolve links. `realpath` is slow enough to show in every task, so it runs only where needed."""
    target = root.rstrip("/")
    for name in path.split("/"):
        target = f"{target}/{name}"
        if name in ("", ".", "..") or os.path.islink(target):
            return os.path.realpath(os.path.join(root, path))
    return target


def _read(target: str, start: int, size: int) -> bytes:
    descriptor = os.open(target, os.O_RDONLY)
    try:
        start = start if start >= 0 else max(0, os.fstat(descriptor).st_size + start)
        data = os.pread(descriptor, size, start)
        while len(data) < size and (more := os.pread(descriptor, size - len(data), start + len(data))):
            data += more
        return data
    finally:
        os.close(descriptor)


def _info(path: str, status: os.stat_result) -> FileInfo:
    version = _version(path, status)
    stamp = 0 if version == OWN_VERSION else status.st_ctime_ns
    return FileInfo(path, status.st_size, version, stat.S_ISDIR(status.st_mode), status.st_mtime, stamp)


def _version(path: str, status: os.stat_result) -> str:
    # The inode shows a replacement that kept the size and the time, as `rsync -t` does.
    return version_at(path, f"{status.st_mtime_ns}-{status.st_ino}")


@contextmanager
def _whole_file(target: str, kind: Callable[[str, str], io.FileIO], synced: bool) -> Iterator[BinaryIO]:
    draft = os.path.join(os.path.dirname(target), f".draft-{os.urandom(8).hex()}")
    try:
        with io.BufferedWriter(kind(draft, "x")) as file:
            publishing.copy_access(target, draft)
            yield file
            if synced and file.tell():
                file.flush()
                os.fsync(file.fileno())
        os.replace(draft, target)
    except BaseException:
        with suppress(FileNotFoundError):
            os.unlink(draft)
        raise
