"""Where the data of `from_pairs` waits for a job."""

import io
import os
import tempfile
import weakref
from contextlib import suppress
from typing import BinaryIO


class PairsFile:
    """A temporary file that lasts as long as this object, and holds no descriptor meanwhile."""

    def __init__(self) -> None:
        descriptor, self.name = tempfile.mkstemp(prefix="mapmill-pairs-")
        weakref.finalize(self, _remove, self.name, os.getpid())
        os.close(descriptor)


class GrowingFile:
    """A file kept in memory while small. Unlike a spooled file, on disk it has a name to upload by."""

    def __init__(self, memory_bytes: int) -> None:
        self._memory_bytes = memory_bytes
        self._memory = io.BytesIO()
        self._disk: PairsFile | None = None
        self._target: BinaryIO = self._memory

    def write(self, data: bytes) -> None:
        if self._disk is None and self._memory.tell() + len(data) > self._memory_bytes:
            self._disk = PairsFile()
            self._target = open(self._disk.name, "wb")  # noqa: SIM115
            self._target.write(self._memory.getvalue())
        self._target.write(data)

    def close(self) -> None:
        if self._disk:
            self._target.close()

    def content(self) -> bytes | PairsFile:
        return self._disk or self._memory.getvalue()


def _remove(path: str, owner_id: int) -> None:
    if os.getpid() == owner_id:  # A forked child must leave the file to its parent.
        with suppress(FileNotFoundError):
            os.unlink(path)
