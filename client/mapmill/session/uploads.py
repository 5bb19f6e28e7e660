"""Send files and bytes to the store under the digest of their content, so that nothing goes twice."""

import hashlib
import io
import os
import shutil
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, BinaryIO, NamedTuple

from mapmill.session.upload_claims import UploadClaims
from mapmill_common import layout
from mapmill_common.errors import InputError
from mapmill_common.store.base import FileInfo, Store
from mapmill_common.store.folder import FolderStore
from mapmill_common.store.ranges import changed
from mapmill_common.store.remote import Opener, RemoteStore

_PIECE_BYTES = 1 << 20
_CLOCK_TICK_SECONDS = 2.0


class Upload(NamedTuple):
    path: str
    size: int


class Uploads:
    def __init__(
        self,
        store: Store,
        cluster_id: Callable[[], str],
        claims: UploadClaims | None = None,
        master: RemoteStore | None = None,
    ) -> None:
        """`master` is the same store through the file service, for a client that reaches it directly."""
        self._master = None if master is store else master
        self._claims = claims
        self._store = store
        self._cluster_id = cluster_id
        self._digests: dict[str, tuple[tuple[int, ...], str]] = {}

    def put_bytes(self, data: bytes) -> str:
        upload = self._upload(hashlib.sha256(data).hexdigest(), len(data))
        self._put_missing({upload: partial(io.BytesIO, data)})
        return upload.path

    def put_files(self, paths: Sequence[str]) -> list[Upload]:
        uploads, openers = [], {}
        for path in paths:
            digest, size = self._digest_and_size(path)
            uploads.append(self._upload(digest, size))
            openers[uploads[-1]] = partial(_verified, path, digest)
        self._put_missing(openers)
        return uploads

    def put_own_file(self, path: str, name: str) -> str:
        """For a file that this process made and never changes, so that a name can stand for its content."""
        upload = self._upload(name, os.path.getsize(path))
        if isinstance(self._store, FolderStore):
            with suppress(OSError):  # the upload exists already, or the store is on another device
                os.utime(path)
                os.link(path, self._store.place_for(upload.path))
        self._put_missing({upload: lambda: io.BufferedReader(readable(path))})
        return upload.path

    def holds(self, upload: Upload) -> bool:
        """Whether this cluster's store still has the upload."""
        ours = upload.path.startswith(layout.upload_path(self._cluster_id(), ""))
        info = self._look_for([upload.path])[0] if ours else None
        return info is not None and info.size == upload.size

    def _look_for(self, paths: Sequence[str]) -> Sequence[FileInfo | None]:
        """An old upload may be about to expire. Asking the master for it renews it, or shows it gone."""
        found = stat_all(self._store, paths)
        old = time.time() - layout.UPLOAD_RENEWAL_SECONDS
        if self._master and any(info and info.modified_at < old for info in found):
            return self._master.stat_many(paths)
        return found

    def _upload(self, digest: str, size: int) -> Upload:
        path = layout.upload_path(self._cluster_id(), digest)
        if self._claims:
            self._claims.claim(path)
        return Upload(path, size)

    def _digest_and_size(self, path: str) -> tuple[str, int]:
        with readable(path) as file:
            status = os.fstat(file.fileno())
            identity, digest = self._digests.get(path, ((), ""))
            if identity != identity_of(status):
                stable = is_stable(status)
                digest = hashlib.file_digest(file, "sha256").hexdigest()
                if identity_of(os.fstat(file.fileno())) != identity_of(status):
                    raise changed(path)
                if stable:
                    self._digests[path] = identity_of(status), digest
        return digest, status.st_size

    def _put_missing(self, openers: Mapping[Upload, Opener]) -> None:
        found = self._look_for([upload.path for upload in openers])
        missing = [
            (upload.path, opener)
            for (upload, opener), info in zip(openers.items(), found, strict=True)
            if info is None or info.size != upload.size
        ]
        if isinstance(self._store, RemoteStore):
            self._store.put_many(missing)
            return
        # A cluster whose folder the client writes to ends with the script, so nothing here is synced.
        for path, opener in missing:
            with self._store.create(path) as copy, opener() as source:
                shutil.copyfileobj(source, copy, _PIECE_BYTES)


def stat_all(store: Store, paths: Sequence[str]) -> Sequence[FileInfo | None]:
    return store.stat_many(paths) if isinstance(store, RemoteStore) else [store.stat(path) for path in paths]


def identity_of(status: os.stat_result) -> tuple[int, ...]:
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def is_stable(status: os.stat_result) -> bool:
    """False for a file written within the last clock tick, which could change and keep its timestamps."""
    return time.time() - status.st_ctime > _CLOCK_TICK_SECONDS


def readable(path: str) -> io.FileIO:
    try:
        return io.FileIO(path)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error


@contextmanager
def _verified(path: str, digest: str) -> Iterator[BinaryIO]:
    """Open a file, and raise at the end if the bytes read have another digest. That aborts the upload."""
    with readable(path) as file:
        reader = _Digesting(file)
        yield io.BufferedReader(reader)
    if reader.digest.hexdigest() != digest:
        raise changed(path)


class _Digesting(io.RawIOBase):
    def __init__(self, file: io.FileIO) -> None:
        self._file = file
        self.digest = hashlib.sha256()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size = self._file.readinto(buffer)
        self.digest.update(buffer[:size])
        return size
