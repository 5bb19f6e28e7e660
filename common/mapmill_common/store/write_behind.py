"""A file that goes to disk while it is being written, so that its `fsync` has little left to wait for."""

import io
import os
from typing import Any

_STEP_BYTES = 2 << 20


class WriteBehind(io.FileIO):
    def __init__(self, path: str, mode: str, keep_cached: bool) -> None:
        """Without `keep_cached`, what is on disk leaves the page cache to data that is still in use."""
        super().__init__(path, mode)
        self._keep_cached = keep_cached
        self._unsent_bytes = 0

    def write(self, data: Any) -> int:
        size = super().write(data)
        self._unsent_bytes += size
        if self._unsent_bytes >= _STEP_BYTES and hasattr(os, "posix_fadvise"):
            start = max(0, self.tell() - self._unsent_bytes) if self._keep_cached else 0
            self._unsent_bytes = 0
            # Linux starts to write the pages that are dirty, without waiting, and drops the others.
            os.posix_fadvise(self.fileno(), start, 0, os.POSIX_FADV_DONTNEED)
        return size
