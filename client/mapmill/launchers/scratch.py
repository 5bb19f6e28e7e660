"""The private folder of a cluster that ends with its script."""

import os
import re
import shutil
import tempfile
from typing import NamedTuple

# macOS allows 103 bytes in a socket's path, and gRPC reads the address as a URI.
_USABLE_SOCKET = re.compile(r"[A-Za-z0-9_./-]{1,103}")


class Scratch(NamedTuple):
    folder: str
    socket: str

    @classmethod
    def create(cls) -> "Scratch":
        folder = os.path.abspath(tempfile.mkdtemp(prefix="mapmill-"))
        socket = os.path.join(folder, "socket")
        if not _USABLE_SOCKET.fullmatch(socket):
            socket = os.path.join(tempfile.mkdtemp(prefix="mapmill-", dir="/tmp"), "socket")
        scratch = cls(folder, socket)
        os.mkdir(scratch.store)
        return scratch

    @property
    def store(self) -> str:
        return os.path.join(self.folder, "store")

    def remove(self) -> None:
        for folder in {self.folder, os.path.dirname(self.socket)}:
            shutil.rmtree(folder, ignore_errors=True)
