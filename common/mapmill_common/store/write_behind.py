"""A file that goes to disk while it is being written, so that its `fsync` has little left to wait for."""

import io
import os
from typing import Any

_STEP_BYTES = 2 << 20


class WriteBehind(io.FileIO):
    """What has reached the disk leaves the page cache, where it would push out data still in use."""

    _unsent_bytes = 0

    def write(self, data: Any) -> int:
        size = super().write(data)
        self._unsent_bytes += size
        if self._unsent_bytes >= _STEP_BYTES and hasattr(os, "posix_fadvise"):
            self._unsent_bytes = 0
            # Linux starts to write the pages that are dirty, without waiting, and drops the others.
            os.posix_fadvise(self.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        return size
