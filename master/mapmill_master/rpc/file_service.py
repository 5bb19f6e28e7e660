"""The store over gRPC, for clients and for workers that do not mount it. See files.proto."""

import asyncio
import errno
import os
import posixpath
import re
import time
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager, suppress
from typing import Any, BinaryIO, TypeVar

import grpc

from mapmill_common import layout
from mapmill_common.errors import InputError, MapmillError, OutputError, OutputExists, StoreError
from mapmill_common.proto import files_pb2 as pb
from mapmill_common.proto.files_pb2_grpc import FilesServicer
from mapmill_common.rpc.channels import CLUSTER_ID_KEY, ERRNO_KEY
from mapmill_common.store.base import FileInfo, Store
from mapmill_common.store.ranges import openable
from mapmill_master.storage.upload_locks import UploadLocks

SERVICE_NAME: str = pb.DESCRIPTOR.services_by_name["Files"].full_name

T = TypeVar("T")
Context = grpc.aio.ServicerContext[Any, Any]

_PIECE_BYTES = 1 << 20
_ENTRIES_PER_PAGE = 2_000
_FILES_FINISHED_TOGETHER = 32
_FINISHING_THREADS = 16
_MAX_DETAILS = 600  # characters; an error's text travels escaped in metadata, which may hold 8 KB
_Code = grpc.StatusCode
_ERRNO_CODES = {
    errno.ENOENT: _Code.NOT_FOUND,
    errno.ENOSPC: _Code.RESOURCE_EXHAUSTED,
    errno.EDQUOT: _Code.RESOURCE_EXHAUSTED,
}
_ERROR_CODES: dict[type, grpc.StatusCode] = {
    StoreError: _Code.PERMISSION_DENIED,
    OutputError: _Code.PERMISSION_DENIED,
    OutputExists: _Code.ALREADY_EXISTS,
    InputError: _Code.ABORTED,
}


class _FileCall:
    """One call's blocking work, in order on one thread, so that clean-up follows a cancelled step."""

    def __init__(self) -> None:
        self.path = ""
        self.durable: list[str] = []  # files that must be on disk before the call is answered
        self.open_files = ExitStack()
        self.written: dict[str, ExitStack] = {}  # complete files, which appear when they are closed
        self._thread = ThreadPoolExecutor(1, "mapmill-files")

    async def run(self, work: Callable[..., T], *arguments: object) -> T:
        return await asyncio.wrap_future(self._thread.submit(work, *arguments))

    def end(self) -> None:
        self._thread.submit(self._drop_files)
        self._thread.shutdown(wait=False)

    def _drop_files(self) -> None:
        for file in self.written.values():
            self.open_files.push(file)
        # A store drops an unfinished file when its context exits with an error.
        self.open_files.__exit__(EOFError, EOFError(), None)


class FileService(FilesServicer):
    def __init__(self, store: Store, cluster_id: str, locks: UploadLocks) -> None:
        self._store = store
        self._locks = locks
        self._cluster_id = cluster_id
        self._uploads = layout.upload_path(cluster_id, "")
        jobs = layout.job_folder(cluster_id, "")
        self._writable = re.compile(f"({re.escape(self._uploads)}|{re.escape(jobs)}[^/]+/)[^/]+")

    async def Stat(self, request: pb.StatRequest, context: Context) -> pb.FileList:
        async with self._call(context) as call:
            return await call.run(_file_list, filter(None, map(self._stat, request.paths)))

    async def List(self, request: pb.ListRequest, context: Context) -> None:
        async with self._call(context, request.folder) as call:
            infos = await call.run(lambda: list(self._store.list(request.folder)))
            for first in range(0, len(infos), _ENTRIES_PER_PAGE):
                await context.write(await call.run(_file_list, infos[first : first + _ENTRIES_PER_PAGE]))

    async def Read(self, request: pb.ReadRequest, context: Context) -> None:
        async with self._call(context, request.path) as call:
            pieces, more = self._pieces(request, call.open_files), True
            while more:
                data, more = await call.run(next, pieces)
                await context.write(pb.FileBytes(data=data))

    async def Write(self, requests: AsyncIterator[pb.WriteRequest], context: Context) -> pb.WriteResponse:
        async with self._call(context) as call:
            file = None
            async for request in requests:
                file = await call.run(self._write, call, file, request)
            if file is not None:
                await context.abort(_Code.INVALID_ARGUMENT, "the last file was dropped: it has no last piece")
            if call.written or call.durable:
                await call.run(self._end_write, call)
        return pb.WriteResponse()

    async def Delete(self, request: pb.DeleteRequest, context: Context) -> pb.DeleteResponse:
        async with self._call(context, request.path) as call:
            await call.run(self._delete, request.path)
        return pb.DeleteResponse()

    async def CheckDestination(
        self, request: pb.CheckDestinationRequest, context: Context
    ) -> pb.CheckDestinationResponse:
        async with self._call(context, request.folder) as call:
            await call.run(self._store.check_destination, request.folder, request.overwrite)
        return pb.CheckDestinationResponse()

    @asynccontextmanager
    async def _call(self, context: Context, path: str = "") -> AsyncIterator[_FileCall]:
        for key, value in context.invocation_metadata() or ():
            if key == CLUSTER_ID_KEY and value != self._cluster_id:
                await context.abort(_Code.FAILED_PRECONDITION, "this master has another cluster id")
        call = _FileCall()
        call.path = path
        try:
            yield call
        except OSError as error:
            number = error.errno or errno.EIO
            name = ((ERRNO_KEY, errno.errorcode.get(number, "EIO")),)
            await context.abort(_ERRNO_CODES.get(number, _Code.UNKNOWN), call.path[:_MAX_DETAILS], name)
        except MapmillError as error:
            kinds = filter(_ERROR_CODES.__contains__, type(error).__mro__)
            code = next((_ERROR_CODES[kind] for kind in kinds), _Code.UNKNOWN)
            await context.abort(code, str(error)[:_MAX_DETAILS])
        finally:
            call.end()

    def _stat(self, path: str) -> FileInfo | None:
        info = self._store.stat(path)
        is_upload = path.startswith(self._uploads)
        if info and is_upload and time.time() - info.modified_at > layout.UPLOAD_RENEWAL_SECONDS:
            with self._locks.of(path), suppress(FileNotFoundError):
                self._store.touch(path)
            return self._store.stat(path)
        return info

    def _pieces(self, request: pb.ReadRequest, open_files: ExitStack) -> Iterator[tuple[bytes, bool]]:
        """Each piece of the requested range, and whether more pieces follow."""
        file = open_files.enter_context(self._store.open(request.path))
        size = file.seek(0, os.SEEK_END)
        start = min(request.start, size) if request.start >= 0 else max(0, size + request.start)
        left = min(request.size, size - start) if request.HasField("size") else size - start
        file.seek(start)
        while (data := file.read(min(left, _PIECE_BYTES))) and (left := left - len(data)):
            yield data, True
        if request.version:
            openable(request.path, self._store.stat(request.path), request.version)
        yield data, False

    def _write(self, call: _FileCall, file: BinaryIO | None, request: pb.WriteRequest) -> BinaryIO | None:
        """Write the request's pieces. `file` and the return value are the file that awaits more pieces."""
        for piece in request.pieces:
            if file is None:
                if piece.path in call.written:  # The later content must win.
                    self._finish_written(call)
                call.path = piece.path
                real_path = self._real_path(piece.path)
                if not self._writable.fullmatch(real_path):
                    _refuse_own(piece.path, real_path)
                # A lost attempt output is recomputed, but nobody would resend any other file.
                is_durable = not layout.is_attempt_output(real_path)
                is_synced = is_durable or piece.synced
                file = call.open_files.enter_context(self._store.create(piece.path, is_synced))
                if is_durable:
                    call.durable.append(piece.path)
            file.write(piece.data)
            if not piece.more:
                may_wait = call.durable and file.tell() <= _PIECE_BYTES
                call.written[call.path] = call.open_files.pop_all()
                if not may_wait or len(call.written) >= _FILES_FINISHED_TOGETHER:
                    self._finish_written(call)
                file = None
        return file

    def _finish_written(self, call: _FileCall) -> None:
        """Close the complete files in parallel, so that one wait for the disk covers many."""

        def finish(path: str) -> None:
            try:
                with self._locks.of(path):
                    call.written[path].close()
            except Exception:
                call.path = path
                raise

        with ThreadPoolExecutor(_FINISHING_THREADS, "mapmill-finishing") as pool:
            list((pool.map if len(call.written) > 1 else map)(finish, call.written))
        call.written.clear()

    def _end_write(self, call: _FileCall) -> None:
        self._finish_written(call)
        self._store.sync_names(call.durable)

    def _delete(self, path: str) -> None:
        # Deleting a link spares what it points to, so only the parent is followed.
        folder, name = posixpath.split(path.rstrip("/"))
        _refuse_own(path, posixpath.normpath(posixpath.join(self._real_path(folder), name)))
        self._store.delete(path)

    def _real_path(self, path: str) -> str:
        local = self._store.local_path(path)
        return os.path.relpath(local, self._store.local_path("")) if local else posixpath.normpath(path)


def _refuse_own(path: str, real_path: str) -> None:
    if real_path == ".":
        raise StoreError(f"{path!r} is the whole store: name a file or folder inside it")
    # Compared in lower case, because some file systems ignore case.
    if real_path.partition("/")[0].lower() == layout.OWN_FOLDER:
        raise StoreError(
            f"{path!r} is in {layout.OWN_FOLDER}, the cluster's own folder: it cleans that itself"
        )


def _file_list(infos: Iterable[FileInfo]) -> pb.FileList:
    files = pb.FileList()
    for info in infos:
        try:
            files.entries.add(**info._asdict())
        except ValueError:
            raise StoreError(f"the name {os.fsencode(info.path)!r} is not UTF-8: rename the file") from None
    return files
