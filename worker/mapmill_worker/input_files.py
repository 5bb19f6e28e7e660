"""Open one task's input files at the versions that the job pinned. A small file is fetched in one read."""

import io
import os
from typing import BinaryIO

from mapmill_common.errors import InputError
from mapmill_common.layout import OWN_VERSION
from mapmill_common.limits import SMALL_FILE_BYTES
from mapmill_common.proto.job_pb2 import InputFile
from mapmill_common.splits import name_of
from mapmill_common.store.locations import Stores


class InputFiles:
    def __init__(self, stores: Stores) -> None:
        self._stores = stores
        self._unchecked: list[InputFile] = []
        self._pack: tuple[str, BinaryIO] | None = None

    def open(self, file: InputFile) -> BinaryIO:
        size = file.size
        if file.HasField("offset"):
            return io.BytesIO(self._unpacked(file))
        store, path = self._stores.resolve(file.location)
        if size <= SMALL_FILE_BYTES and (content := store.read_pinned(path, size, file.version)) is not None:
            return io.BytesIO(content)
        self._unchecked.append(file)
        return store.open(path, file.version)

    def check_unchanged(self) -> None:
        """Call after reading, and after a failure too, since a changed file may be the failure's cause."""
        for file in self._unchecked:
            store, path = self._stores.resolve(file.location)
            now = store.stat(path)
            if not now or now.version not in (file.version, OWN_VERSION) or now.size != file.size:
                change = "changed" if now else "been deleted"
                raise InputError(f"the input file {shown_name(file)} has {change} since the job began")

    def close(self) -> None:
        if self._pack:
            self._pack[1].close()
            self._pack = None

    def _unpacked(self, file: InputFile) -> bytes:
        """Read a file from its pack of small uploads. The pack stays open, as it may hold the next file."""
        if self._pack is None or self._pack[0] != file.location:
            self.close()
            store, path = self._stores.resolve(file.location)
            self._pack = file.location, store.open(path, file.version)
        pack = self._pack[1]
        pack.seek(file.offset)
        content = pack.read(file.size)
        if len(content) < file.size:
            raise InputError(f"the upload of {shown_name(file)} is cut short; run the job again")
        return content


def shown_name(file: InputFile) -> str:
    return os.fsdecode(name_of(file))
