"""A store that is a prefix in an S3 bucket. s3_commits.py says how an output folder appears in it."""

import errno
import posixpath
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import BinaryIO

from mapmill_common.errors import OutputError, OutputExists, StoreError
from mapmill_common.layout import OWN_FOLDER, version_at
from mapmill_common.store import publishing
from mapmill_common.store.base import Fetch, FileInfo, Part, Store
from mapmill_common.store.ranges import open_ranges, openable, os_error
from mapmill_common.store.s3_bucket import Bucket
from mapmill_common.store.s3_commits import (
    HIDDEN,
    Commit,
    Publisher,
    is_published_name,
    read_commit,
    staged_files,
    staged_key,
    token_of,
)
from mapmill_common.store.spool import spooled


class S3Store(Store):
    def __init__(self, bucket: str, prefix: str = "") -> None:
        self._bucket = Bucket(bucket)
        self._prefix = prefix.strip("/")

    def stat(self, path: str) -> FileInfo | None:
        key = self._key(path)
        if key != self._prefix and (info := self._head(key)):
            return _as_seen(path, info)
        return FileInfo(path, 0, "", True) if self._is_folder(key) or key == self._prefix else None

    def list(self, folder: str) -> Iterator[FileInfo]:
        key = self._key(folder)
        for info in self._entries(key):
            name = info.path.removeprefix(_inside(key)).removesuffix("/")
            if name in ("", ".", ".."):
                raise StoreError(f"{self._bucket.url(info.path)} cannot be read as a path: rename it")
            yield _as_seen(posixpath.join(folder, name), info)

    def open(self, path: str, version: str = "") -> BinaryIO:
        info, fetch = self.ranges(path, version)
        return open_ranges(info.size, fetch)

    def ranges(self, path: str, version: str) -> tuple[FileInfo, Fetch]:
        key = self._key(path)
        info = self._head(key)
        seen = openable(self._bucket.url(key), info and _as_seen(path, info), version)
        assert info is not None
        # The ETag of one of our own files may change when it is touched.
        etag = info.version if seen.version == info.version.strip('"') else ""
        return seen, partial(self._get, info.path, etag)

    def read(self, path: str, start: int, size: int) -> bytes:
        return self._get(self._holder(self._key(path)), "", start, size)

    def create(self, path: str, synced: bool = False) -> AbstractContextManager[BinaryIO]:
        key = self._key(path)
        if key == self._prefix:
            raise os_error(errno.EISDIR, self._bucket.url(key))
        return spooled(partial(self._bucket.put, key))

    def touch(self, path: str) -> None:
        self._bucket.copy(self._bucket.name, self._key(path), self._key(path))

    def delete(self, path: str) -> None:
        key = self._key(path)
        if key == self._prefix:
            raise StoreError(f"{path!r} cannot be deleted: name a file or folder inside the store")
        self._bucket.delete_under(f"{key}/")
        self._bucket.delete([key])

    def check_destination(self, folder: str, overwrite: bool) -> None:
        key = self._destination(folder)
        url = self._bucket.url(key)
        if self._bucket.head(key):
            raise OutputExists(f"{url} exists and is not a folder")
        if overwrite:
            for info in self.list(folder):
                publishing.check_replaceable(url, posixpath.basename(info.path), info.is_folder)
        elif self._is_folder(key):
            raise publishing.already_exists(url)

    def publish(self, folder: str, parts: Sequence[Part], overwrite: bool) -> None:
        key = self._destination(folder)
        try:
            publisher = Publisher(self._bucket, key, parts)
            publisher.publish(partial(self.check_destination, folder, overwrite), self._copy_in)
        except (StoreError, OSError) as error:
            raise OutputError(f"cannot write {self._bucket.url(key)}: {error}") from error

    def finish_publishing(self, folder: str, parts: Sequence[Part]) -> None:
        commit, _ = read_commit(self._bucket, self._destination(folder))
        if commit and (not commit.settled or commit.token == token_of(parts)):
            self.publish(folder, parts, overwrite=True)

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
        holder = self._holder(key)
        while (info := self._bucket.head(holder)) is None and holder != key:
            # The staged copy has gone if the folder was settled just now.
            before, holder = holder, self._holder(key)
            if holder == before:
                break
        return info

    def _holder(self, key: str) -> str:
        """The object that holds this file's content: its staged copy, in a folder that is not settled."""
        folder, name = posixpath.split(key)
        if folder and is_published_name(name):
            commit, _ = read_commit(self._bucket, folder)
            if commit and not commit.settled:
                return staged_key(folder, commit.token, name)
        return key

    def _entries(self, key: str) -> Sequence[FileInfo]:
        """A listing takes many requests, so it counts only if the commit was the same before and after."""
        inside = _inside(key)
        commit: Commit | None = None
        staged: Sequence[FileInfo] = ()
        while True:
            entries = [i for i in self._bucket.scan(inside) if i.path not in (inside, f"{inside}{HIDDEN}/")]
            if commit and not commit.settled:
                entries = [info for info in entries if not is_published_name(posixpath.basename(info.path))]
                staged = staged_files(self._bucket, key, commit)
                entries += staged
            before, (commit, _) = commit, read_commit(self._bucket, key) if key else (None, None)
            if (before and (before.token, before.settled)) == (commit and (commit.token, commit.settled)):
                if commit and not commit.settled and len(staged) <= len(commit.parts):
                    raise StoreError(f"{self._bucket.url(key)} has lost some of its parts: write it again")
                return entries

    def _is_folder(self, key: str) -> bool:
        """Staged parts alone, with no commit, are not yet a folder."""
        hidden = f"{_inside(key)}{HIDDEN}/"
        seen = False
        for info in self._bucket.scan(_inside(key), page_size=10):
            if info.path != hidden:
                return True
            seen = True
        return seen and read_commit(self._bucket, key)[0] is not None

    def _destination(self, folder: str) -> str:
        key = self._key(folder)
        if key == self._prefix or posixpath.normpath(folder).partition("/")[0] == OWN_FOLDER:
            raise StoreError(
                f"{self._bucket.url(key)} cannot hold output: name a folder of your own inside it"
            )
        return key

    def _key(self, path: str) -> str:
        inner = posixpath.normpath(path)
        if inner.partition("/")[0] in ("", ".."):
            raise StoreError(f"{path!r} leads out of the store")
        return self._prefix if inner == "." else _inside(self._prefix) + inner


def _inside(key: str) -> str:
    return f"{key}/" if key else ""


def _as_seen(path: str, info: FileInfo) -> FileInfo:
    return info._replace(path=path, version=version_at(path, info.version.strip('"')))
