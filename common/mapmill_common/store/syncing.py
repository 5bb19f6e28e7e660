"""Get files, and the folders that name them, onto the disk."""

import io
import os
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

_STEP_BYTES = 2 << 20


def sync(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def sync_folders(folders: Iterable[str], top: str) -> None:
    """Sync the folders and their parents up to `top`, since a new folder is itself a name in its parent."""
    done = set()
    for folder in folders:
        while folder not in done:
            done.add(folder)
            with suppress(PermissionError):  # A folder that this user may not read was not made by us.
                sync(folder)
            if folder != top:
                folder = os.path.dirname(folder)


class WriteBehind(io.FileIO):
    """A file that goes to disk while it is written, so that its `fsync` has little left to wait for."""

    def __init__(self, path: str, mode: str, keep_cached: bool) -> None:
        """Without `keep_cached`, written pages leave the page cache, to make room for data in use."""
        super().__init__(path, mode)
        self._keep_cached = keep_cached
        self._unsent_bytes = 0

    def write(self, data: Any) -> int:
        size = super().write(data)
        self._unsent_bytes += size
        if self._unsent_bytes >= _STEP_BYTES and hasattr(os, "posix_fadvise"):
            start = max(0, self.tell() - self._unsent_bytes) if self._keep_cached else 0
            self._unsent_bytes = 0
            # Linux starts to write the pages that are dirty, without waiting, and drops the clean ones.
            os.posix_fadvise(self.fileno(), start, 0, os.POSIX_FADV_DONTNEED)
        return size
