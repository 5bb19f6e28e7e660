"""The cluster's store, reached through the master's file service."""

import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import BinaryIO

import grpc

from mapmill_common.errors import StoreError
from mapmill_common.proto import files_pb2 as pb
from mapmill_common.rpc.connection import Connection
from mapmill_common.store.base import Fetch, FileInfo, Part
from mapmill_common.store.ranges import NetworkStore, openable
from mapmill_common.store.spool import spooled

Opener = Callable[[], AbstractContextManager[BinaryIO]]
"""Opens a file at its start. An opener is called again after a broken connection."""

_PIECE_BYTES = 1 << 20
_FILES_PER_CALL = 500


class RemoteStore(NetworkStore):
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._files = connection.files

    def stat(self, path: str) -> FileInfo | None:
        return self.stat_many([path])[0]

    def stat_many(self, paths: Iterable[str]) -> Sequence[FileInfo | None]:
        wanted = [_sendable(path) for path in paths]
        found: dict[str, FileInfo] = {}
        for first in range(0, len(wanted), _FILES_PER_CALL):
            request = pb.StatRequest(paths=wanted[first : first + _FILES_PER_CALL])
            answer = self._connection.call(self._files.Stat, request, timeout=None)
            found.update((entry.path, _info(entry)) for entry in answer.entries)
        return [found.get(path) for path in wanted]

    def list(self, folder: str) -> Iterator[FileInfo]:
        request, metadata = pb.ListRequest(folder=_sendable(folder)), self._connection.metadata
        pages = self._connection.retry(lambda: list(self._files.List(request, metadata=metadata)))
        return (_info(entry) for page in pages for entry in page.entries)

    def ranges(self, path: str, version: str) -> tuple[FileInfo, Fetch]:
        info = openable(path, self.stat(path), version)
        return info, lambda start, size: self._read(path, start, size, info.version)

    def read(self, path: str, start: int, size: int) -> bytes:
        return self._read(_sendable(path), start, size, "")

    def create(self, path: str, synced: bool = False) -> AbstractContextManager[BinaryIO]:
        return spooled(lambda file: self.put_many([(path, partial(_rewound, file))], synced))

    def put_many(self, files: Iterable[tuple[str, Opener]], synced: bool = False) -> None:
        """Write many files in few calls. A file whose opener raises, even on exit, does not appear."""
        wanted = [(_sendable(path), opener) for path, opener in files]
        for first in range(0, len(wanted), _FILES_PER_CALL):
            self._write(wanted[first : first + _FILES_PER_CALL], synced)

    def delete(self, path: str) -> None:
        self._connection.call(self._files.Delete, pb.DeleteRequest(path=_sendable(path)), timeout=None)

    def check_destination(self, folder: str, overwrite: bool) -> None:
        request = pb.CheckDestinationRequest(folder=_sendable(folder), overwrite=overwrite)
        self._connection.call(self._files.CheckDestination, request)

    def publish(self, folder: str, parts: Sequence[Part], overwrite: bool) -> None:
        raise StoreError("only the master publishes in the cluster's store: name the folder in the job")

    def _read(self, path: str, start: int, size: int, version: str) -> bytes:
        request = pb.ReadRequest(path=path, start=start, size=size, version=version)
        metadata = self._connection.metadata
        return self._connection.retry(
            lambda: b"".join([piece.data for piece in self._files.Read(request, metadata=metadata)])
        )

    def _write(self, files: Sequence[tuple[str, Opener]], synced: bool) -> None:
        metadata = self._connection.metadata

        def send() -> None:
            upload = _Upload(_requests(files, synced))
            try:
                self._files.Write(upload, metadata=metadata)
            except grpc.RpcError:
                if upload.error is None:
                    raise
            finally:
                upload.close()
            if upload.error is not None:
                raise upload.error

        self._connection.retry(send)


class _Upload(Iterator[pb.WriteRequest]):
    """The messages of one Write call. gRPC takes them on a thread of its own, which can outlive the call."""

    def __init__(self, requests: Generator[pb.WriteRequest, None, None]) -> None:
        self.error: Exception | None = None
        self._requests = requests
        self._lock = threading.Lock()

    def __next__(self) -> pb.WriteRequest:
        with self._lock:
            try:
                return next(self._requests)
            except StopIteration:
                raise
            except Exception as error:  # gRPC would print the error, and report only a cancelled call
                self.error = error
                raise StopIteration from None

    def close(self) -> None:
        """Stop gRPC's thread from moving the position of a file that the next try will read."""
        with self._lock:
            self._requests.close()


def _requests(files: Sequence[tuple[str, Opener]], synced: bool) -> Generator[pb.WriteRequest, None, None]:
    request, size = pb.WriteRequest(), 0
    for path, opener in files:
        with opener() as file:
            while data := file.read(_PIECE_BYTES):
                request.pieces.add(path=path, data=data, more=True, synced=synced)
                size += len(data)
                if size >= _PIECE_BYTES:
                    yield request
                    request, size = pb.WriteRequest(), 0
        request.pieces.add(path=path)
    yield request


def _rewound(file: BinaryIO) -> AbstractContextManager[BinaryIO]:
    file.seek(0)
    return nullcontext(file)


def _info(entry: pb.FileEntry) -> FileInfo:
    return FileInfo(entry.path, entry.size, entry.version, entry.is_folder, entry.modified_at, entry.stamp)


def _sendable(path: str) -> str:
    try:
        path.encode()
    except UnicodeEncodeError:
        raise StoreError(f"{path!r} cannot be a name in the cluster's store: it is not UTF-8") from None
    return path
