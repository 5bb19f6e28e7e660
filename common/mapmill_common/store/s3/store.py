"""A store in an S3 bucket. publishing.py says how an output folder appears in it.

A key is not a path: `a//b` and `a/./b` are other objects than `a/b`, and `a` can stand beside `a/b`. So a
folder is a prefix that ends in "/", and a path that ends in "/" means the folder alone.
"""

import errno
import posixpath
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from functools import partial
from typing import BinaryIO

from mapmill_common.errors import AccessDenied, OutputError, OutputExists, StoreError
from mapmill_common.layout import OWN_FOLDER, version_at
from mapmill_common.store.base import Fetch, FileInfo, Part
from mapmill_common.store.publishing import SUCCESS, already_exists, check_replaceable, is_published_name
from mapmill_common.store.ranges import NetworkStore, openable, os_error
from mapmill_common.store.s3.bucket import Bucket
from mapmill_common.store.s3.commits import HIDDEN, Commit, OutputFolder, token_of
from mapmill_common.store.s3.publishing import Publisher
from mapmill_common.store.s3.settling import Settler
from mapmill_common.store.spool import spooled

_NO_NAMES = ("", ".", "..")
_EMR_MARKER = "_$folder$"


class S3Store(NetworkStore):
    def __init__(self, bucket: str, root: str | None = None) -> None:
        """With no `root`, each path is exactly a key. With one, as for shared://, paths lie under it."""
        self._bucket = Bucket(bucket)
        self._root = None if root is None else _as_folder(root.strip("/"))

    def stat(self, path: str) -> FileInfo | None:
        key = self._key(path)
        info = refusal = None
        if not self._names_a_folder(path):
            try:
                info = self._head(key)
            except AccessDenied as error:  # Credentials for `team/*` may not ask for the object `team`.
                refusal = error
        if info is None or not info.size:  # An empty object may only mark the folder of its name.
            try:
                if self._is_folder(_as_folder(key)) or self._is_top(key):
                    return FileInfo(path, 0, "", True)
            except AccessDenied as error:
                if self._names_a_folder(path):
                    raise
                if info is None:
                    url = self._bucket.url(key)
                    raise AccessDenied(
                        f"{url} is no readable object, nor can it be listed: {error}"
                    ) from None
        if refusal and self._bucket.is_listed(key):
            raise refusal
        return info and self._as_seen(path, info)

    def list(self, folder: str) -> Iterator[FileInfo]:
        prefix = _as_folder(self._key(folder))
        for info in self._entries(prefix):
            name = info.path.removeprefix(prefix).removesuffix("/")
            if self._root is not None and name in _NO_NAMES:
                raise StoreError(f"{self._bucket.url(info.path)} has no shared:// path: rename it")
            # The folder `a//` has no name, so it keeps its slash.
            yield self._as_seen(_as_folder(folder) + (name or "/"), info)

    def ranges(self, path: str, version: str) -> tuple[FileInfo, Fetch]:
        key = self._key(path)
        info = self._head(key)
        seen = openable(self._bucket.url(key), info and self._as_seen(path, info), version)
        assert info is not None
        # The ETag of one of our own files may change when it is touched.
        etag = info.version if seen.version == info.version.strip('"') else ""
        return seen, partial(self._get, info.path, etag)

    def read(self, path: str, start: int, size: int) -> bytes:
        return self._get(self._content_key(self._key(path)), "", start, size)

    def create(self, path: str, synced: bool = False) -> AbstractContextManager[BinaryIO]:
        key = self._key(path)
        if self._is_top(key):
            raise os_error(errno.EISDIR, self._bucket.url(key))
        return spooled(partial(self._bucket.put, key))

    def touch(self, path: str) -> None:
        self._bucket.copy(self._bucket.name, self._key(path), self._key(path))

    def delete(self, path: str) -> None:
        key = self._key(path)
        if self._is_top(key):
            raise StoreError(f"{path!r} cannot be deleted: name a file or folder inside the store")
        info = self._bucket.head(key)
        # Where a file and a folder share a name, only the one that `stat` shows goes.
        is_file = bool(info and info.size) and not self._names_a_folder(path)
        if not is_file:
            self._bucket.delete_under(_as_folder(key))
        if is_file or (info and not info.size):
            self._bucket.delete([key])

    def check_destination(self, folder: str, overwrite: bool) -> None:
        self._check_destination(folder, overwrite)

    def publish(self, folder: str, parts: Sequence[Part], overwrite: bool) -> None:
        check = partial(self._check_destination, folder, overwrite)
        Publisher(self._destination(folder), parts, check, self._copy_in).publish()

    def finish_publishing(self, folder: str, parts: Sequence[Part]) -> None:
        output = self._destination(folder)
        commit, _ = output.read_commit()
        if commit and commit.token == token_of(parts):
            Settler(output, commit, None, None).settle()
        elif commit and not commit.settled:
            # The job's parts were computed again since its commit. The folder holds their bytes either way.
            with suppress(OutputError):
                self.publish(folder, parts, overwrite=True)

    def _check_destination(self, folder: str, overwrite: bool) -> bool:
        """As `check_destination`, and returns whether there is a folder to replace."""
        prefix = self._destination(folder).prefix
        url = self._bucket.url(prefix.removesuffix("/"))
        found = self.stat(folder.rstrip("/"))
        if found is None:
            return False
        if not found.is_folder:
            raise OutputExists(f"{url} exists and is not a folder")
        if not overwrite:
            raise already_exists(url)
        for info in _content(prefix, tuple(self._bucket.scan(prefix))):
            check_replaceable(url, info.path.removeprefix(prefix), info.is_folder)
        return True

    def _copy_in(self, part: Part, key: str) -> None:
        if isinstance(part.store, S3Store):
            self._bucket.copy(part.store._bucket.name, part.store._key(part.path), key)
        else:
            with part.store.open(part.path) as file:
                self._bucket.put(key, file)

    def _get(self, key: str, etag: str, start: int, size: int) -> bytes:
        byte_range = str(start) if start < 0 else f"{start}-{start + max(size, 1) - 1}"
        return self._bucket.get(key, byte_range, etag)[0][:size]

    def _head(self, key: str) -> FileInfo | None:
        holder = self._content_key(key)
        while (info := self._bucket.head(holder)) is None and holder != key:
            # The staged copy has gone if the folder was settled just now.
            before, holder = holder, self._content_key(key)
            if holder == before:
                break
        return info

    def _content_key(self, key: str) -> str:
        """The key with this file's content, which in an unsettled folder is that of its staged copy."""
        name = key.rpartition("/")[2]
        folder = OutputFolder(self._bucket, key.removesuffix(name))
        commit = _visible_commit(folder) if is_published_name(name) else None
        return folder.staged_key(commit.token, name) if commit and not commit.settled else key

    def _entries(self, prefix: str) -> Sequence[FileInfo]:
        """A listing takes many requests, so it counts only if the commit was the same before and after."""
        folder = OutputFolder(self._bucket, prefix)
        commit: Commit | None = None
        while True:
            listed = tuple(self._bucket.scan(prefix))
            staged = folder.staged_files(commit) if commit and not commit.settled else []
            before, commit = commit, _commit_of(folder, listed)
            if (before and (before.token, before.settled)) != (commit and (commit.token, commit.settled)):
                continue
            if staged is None:
                raise StoreError(folder.lost_parts_message())
            entries = _content(prefix, listed)
            if staged:
                entries = [info for info in entries if not is_published_name(info.path.removeprefix(prefix))]
            return [*entries, *staged]

    def _is_folder(self, prefix: str) -> bool:
        """Staged parts alone, with no commit, are not yet a folder."""
        seen = False
        for info in self._bucket.scan(prefix, page_size=10):
            if info.path != prefix + HIDDEN:
                return True
            seen = True
        return seen and OutputFolder(self._bucket, prefix).read_commit()[0] is not None

    def _destination(self, folder: str) -> OutputFolder:
        key = self._key(folder)
        url, prefix = self._bucket.url(key), _as_folder(key)
        names = prefix.removeprefix(self._root or "").split("/")[:-1]
        if not names or names[0] == OWN_FOLDER:
            raise StoreError(f"{url} cannot hold output: name a folder of your own inside it")
        # Some servers keep such a key, and others write to the folder that its path leads to.
        if any(name in _NO_NAMES for name in names):
            raise StoreError(f"{url} cannot hold output: write it without a double slash, '.' or '..'")
        return OutputFolder(self._bucket, prefix)

    def _key(self, path: str) -> str:
        if self._root is None:
            return path
        inner = posixpath.normpath(path)
        if inner.partition("/")[0] in ("", ".."):
            raise StoreError(f"{path!r} leads out of the store")
        return self._root if inner == "." else self._root + inner

    def _is_top(self, key: str) -> bool:
        return key == (self._root or "")

    def _names_a_folder(self, path: str) -> bool:
        return path.endswith("/") or self._is_top(self._key(path))

    def _as_seen(self, path: str, info: FileInfo) -> FileInfo:
        etag = info.version.strip('"')
        return info._replace(path=path, version=etag if self._root is None else version_at(path, etag))


def _visible_commit(folder: OutputFolder) -> Commit | None:
    """With credentials that may not read the commit, a reader sees the folder as other programs do."""
    with suppress(AccessDenied):
        return folder.read_commit()[0] if folder.prefix else None
    return None


def _commit_of(folder: OutputFolder, listed: Sequence[FileInfo]) -> Commit | None:
    names = {info.path.removeprefix(folder.prefix) for info in listed}
    # Without `_SUCCESS`, old and new parts may be mixed, so a reader that cannot see the commit is refused.
    return folder.read_commit()[0] if HIDDEN in names and SUCCESS not in names else _visible_commit(folder)


def _as_folder(key: str) -> str:
    return key if not key or key.endswith("/") else f"{key}/"


def _content(prefix: str, listed: Sequence[FileInfo]) -> Sequence[FileInfo]:
    """A folder's listing without our hidden folder, and without the objects that only mark folders."""
    folders = {info.path for info in listed if info.is_folder}

    def is_marker(info: FileInfo) -> bool:
        is_empty_file = not info.size and not info.is_folder
        return is_empty_file and (info.path.endswith(_EMR_MARKER) or f"{info.path}/" in folders)

    return [info for info in listed if info.path not in (prefix, prefix + HIDDEN) and not is_marker(info)]
