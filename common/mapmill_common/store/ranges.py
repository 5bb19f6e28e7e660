"""A seekable file over anything that can fetch a range of bytes."""

import errno
import io
import os
from typing import Any, BinaryIO

from mapmill_common.errors import InputError
from mapmill_common.store.base import Fetch, FileInfo, Store

_BUFFER_BYTES = 256 << 10


class NetworkStore(Store):
    def open(self, path: str, version: str = "") -> BinaryIO:
        info, fetch = self.ranges(path, version)
        return open_ranges(info.size, fetch)


def open_ranges(size: int, fetch: Fetch) -> BinaryIO:
    return io.BufferedReader(_RangeReader(size, fetch), _BUFFER_BYTES)


def openable(path: str, info: FileInfo | None, version: str) -> FileInfo:
    """Fail as opening a file on disk would, or because the file is no longer the version asked for."""
    if info is None or info.is_folder:
        raise os_error(errno.EISDIR if info else errno.ENOENT, path)
    if version and version != info.version:
        raise changed(path)
    return info


def os_error(number: int, path: str) -> OSError:
    return OSError(number, os.strerror(number), path)


def changed(path: str) -> InputError:
    return InputError(f"{path} has changed while it was in use")


class _RangeReader(io.RawIOBase):
    def __init__(self, size: int, fetch: Fetch) -> None:
        self._size = size
        self._fetch = fetch
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            raise OSError(errno.EINVAL, os.strerror(errno.EINVAL))
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        data = self._take(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def readall(self) -> bytes:
        return self._take(self._size)

    def _take(self, size: int) -> bytes:
        size = min(size, self._size - self._position)
        data = self._fetch(self._position, size) if size > 0 else b""
        self._position += len(data)
        return data
