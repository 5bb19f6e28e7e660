"""Stores as a task sees them: its remote input is read through the worker's disk cache.

A file is cached by location, version and size, and is looked up in its store before the cache is asked, so a
changed or deleted file is never served. Shuffle files are read once, and pass the cache by.
"""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from typing import BinaryIO

from mapmill_common.store.base import FileInfo, Part, Store
from mapmill_common.store.locations import SHARED, Stores
from mapmill_common.store.ranges import Fetch, open_ranges, openable
from mapmill_worker.cache import DiskCache

CHUNK_BYTES = 1 << 20


@dataclass
class TaskReads:
    """What one task has read from remote stores, shuffle files apart."""

    stored_paths: set[str] = field(default_factory=set)
    """The files that it reads by row ranges."""
    files: dict[str, FileInfo] = field(default_factory=dict)
    chunks: set[str] = field(default_factory=set)
    all_kept: bool = True
    local_bytes: int = 0
    remote_bytes: int = 0


class CachedStores(Stores):
    def __init__(self, shared: Store, cache: DiskCache | None, draft_folder: str) -> None:
        self.reads = TaskReads()
        self._cache = cache
        self._draft_folder = draft_folder
        super().__init__(self._wrap(shared, SHARED))

    def resolve(self, location: str) -> tuple[Store, str]:
        store, path = super().resolve(location)
        return store if store is self.shared else self._wrap(store, location.removesuffix(path)), path

    def read(self, identity: str, file_size: int, fetch: Fetch, start: int, size: int) -> bytes:
        """A range of the file with this identity, which `fetch` reads from its store."""
        end = min(start + size, file_size)
        if self._cache is None or start >= end:
            data = fetch(start, size)
            self.reads.remote_bytes += len(data)
            return data
        name = hashlib.sha256(f"{file_size} {identity}".encode()).hexdigest()[:32]
        offsets = range(start - start % CHUNK_BYTES, end, CHUNK_BYTES)
        self.reads.chunks.update(f"{name}-{at}" for at in offsets)
        found = {at: self._cache.get(f"{name}-{at}", min(CHUNK_BYTES, file_size - at)) for at in offsets}
        pieces = []
        for missing, group in groupby(offsets, lambda at: found[at] is None):
            run = list(group)
            if missing:
                data = fetch(run[0], min(len(run) * CHUNK_BYTES, file_size - run[0]))
                self.reads.remote_bytes += len(data)
                for at in run:
                    chunk = data[at - run[0] : at - run[0] + CHUNK_BYTES]
                    self.reads.all_kept &= self._cache.put(f"{name}-{at}", chunk, self._draft_folder)
            else:
                data = b"".join(found[at] or b"" for at in run)
            pieces.append(data[max(0, start - run[0]) : end - run[0]])
            self.reads.local_bytes += 0 if missing else len(pieces[-1])
        return b"".join(pieces)

    def _wrap(self, store: Store, root: str) -> Store:
        return store if store.local_path("") is not None else _CachedStore(store, root, self)


class _CachedStore(Store):
    def __init__(self, inner: Store, root: str, stores: CachedStores) -> None:
        self._inner = inner
        self._root = root
        self._stores = stores

    def open(self, path: str, version: str = "") -> BinaryIO:
        if not version:
            return self._inner.open(path)
        file = self._inner.open(path, version)
        size = file.seek(0, 2)

        def fetch(start: int, size: int) -> bytes:
            file.seek(start)
            return file.read(size)

        return open_ranges(size, partial(self._stores.read, f"{version} {self._root}{path}", size, fetch))

    def read(self, path: str, start: int, size: int) -> bytes:
        reads = self._stores.reads
        if path not in reads.stored_paths:
            return self._inner.read(path, start, size)
        if path not in reads.files:
            reads.files[path] = openable(path, self._inner.stat(path), "")
        info = reads.files[path]
        start = start if start >= 0 else max(0, info.size + start)
        identity = f"{info.version} {self._root}{path}"
        return self._stores.read(identity, info.size, partial(self._inner.read, path), start, size)

    def stat(self, path: str) -> FileInfo | None:
        return self._inner.stat(path)

    def list(self, folder: str) -> Iterator[FileInfo]:
        return self._inner.list(folder)

    def create(self, path: str) -> AbstractContextManager[BinaryIO]:
        return self._inner.create(path)

    def delete(self, path: str) -> None:
        self._inner.delete(path)

    def check_destination(self, folder: str, overwrite: bool) -> None:
        self._inner.check_destination(folder, overwrite)

    def publish(self, folder: str, parts: Sequence[Part], overwrite: bool) -> None:
        self._inner.publish(folder, parts, overwrite)
