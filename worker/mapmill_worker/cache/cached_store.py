"""Stores as a task sees them: its remote input is read through the worker's disk cache.

A file is cached by location, version and stamp, and is looked up in its store before the cache is asked, so a
changed or deleted file is never served. Shuffle files are read once, and pass the cache by.
"""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from typing import BinaryIO, NamedTuple

from mapmill_common.cache_names import CHUNK_BYTES, chunk_name, rows_name
from mapmill_common.proto.task_pb2 import Task
from mapmill_common.store.base import Fetch, FileInfo, Part, Store
from mapmill_common.store.locations import SHARED, Stores
from mapmill_common.store.ranges import open_ranges, openable
from mapmill_worker.cache.disk_cache import DiskCache


@dataclass
class TaskReads:
    """What one task has read from remote stores, shuffle files apart."""

    stored_paths: set[str] = field(default_factory=set)
    """The stored files that the task reads by row ranges."""
    sizes: dict[str, int] = field(default_factory=dict)
    chunks: set[str] = field(default_factory=set)
    """The chunks that the task found in the cache or put there."""
    local_bytes: int = 0
    remote_bytes: int = 0


class _File(NamedTuple):
    location: str
    version: str
    size: int
    fetch: Fetch
    stamp: int = 0


class CachedStores(Stores):
    def __init__(self, shared: Store, cache: DiskCache | None, draft_folder: str) -> None:
        self._reads = TaskReads()
        self._cache = cache
        self._draft_folder = draft_folder
        super().__init__(self._wrap(shared, SHARED))

    def resolve(self, location: str) -> tuple[Store, str]:
        store, path = super().resolve(location)
        return store if store is self.shared else self._wrap(store, location.removesuffix(path)), path

    def begin(self, task: Task) -> TaskReads:
        """Start counting a task's reads. The result is filled in as the task runs."""
        self._reads = TaskReads({rows.blob.path for rows in task.rows.ranges})
        if self._cache and isinstance(self.shared, _CachedStore):
            # An empty entry tells the master that these rows are cached. The entry is older than their
            # chunks, so it is evicted first.
            for rows in task.rows.ranges:
                if rows.blob.path:
                    self._keep(self._cache, rows_name(rows.blob.path, rows.start), b"")
        return self._reads

    def evict_task_reads(self) -> None:
        """Evict the chunks that a failed task read, since they may be damaged or may have changed."""
        if self._cache and self._reads.chunks:
            self._cache.forget(self._reads.chunks)
            self._reads.chunks.clear()

    def _read(self, file: _File, start: int, size: int) -> bytes:
        end = min(start + size, file.size)
        if self._cache is None or start >= end:
            data = file.fetch(start, size)
            self._reads.remote_bytes += len(data)
            return data
        name = partial(chunk_name, file.location, file.version)
        offsets = range(start - start % CHUNK_BYTES, end, CHUNK_BYTES)
        found = {
            at: self._cache.get(name(at), min(CHUNK_BYTES, file.size - at), file.stamp) for at in offsets
        }
        pieces = []
        for missing, group in groupby(offsets, lambda at: found[at] is None):
            run = list(group)
            first = run[0]
            if missing:  # adjacent chunks are fetched in one request
                data = file.fetch(first, min(len(run) * CHUNK_BYTES, file.size - first))
                for at in run:
                    self._keep(self._cache, name(at), data[at - first : at - first + CHUNK_BYTES], file.stamp)
                self._reads.remote_bytes += len(data)
            else:
                data = b"".join(found[at] or b"" for at in run)
                self._reads.chunks.update(map(name, run))
                self._reads.local_bytes += min(end, first + len(data)) - max(start, first)
            pieces.append(data[max(0, start - first) : end - first])
        return b"".join(pieces)

    def _keep(self, cache: DiskCache, name: str, data: bytes, stamp: int = 0) -> None:
        if cache.put(name, data, self._draft_folder, stamp):
            self._reads.chunks.add(name)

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
        info, fetch = self._inner.ranges(path, version)
        file = _File(self._root + path, version, info.size, fetch, info.stamp)
        return open_ranges(info.size, partial(self._stores._read, file))

    def read(self, path: str, start: int, size: int) -> bytes:
        reads = self._stores._reads
        if path not in reads.stored_paths:
            return self._inner.read(path, start, size)
        if path not in reads.sizes:
            reads.sizes[path] = openable(path, self._inner.stat(path), "").size
        file = _File(path, "", reads.sizes[path], partial(self._inner.read, path))
        return self._stores._read(file, start if start >= 0 else max(0, file.size + start), size)

    def stat(self, path: str) -> FileInfo | None:
        return self._inner.stat(path)

    def list(self, folder: str) -> Iterator[FileInfo]:
        return self._inner.list(folder)

    def create(self, path: str, synced: bool = False) -> AbstractContextManager[BinaryIO]:
        return self._inner.create(path, synced)

    def delete(self, path: str) -> None:
        self._inner.delete(path)

    def check_destination(self, folder: str, overwrite: bool) -> None:
        self._inner.check_destination(folder, overwrite)

    def publish(self, folder: str, parts: Sequence[Part], overwrite: bool) -> None:
        self._inner.publish(folder, parts, overwrite)
