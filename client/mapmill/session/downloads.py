"""Bring a job's part files from the cluster's store to a folder of the client's."""

from collections.abc import Sequence

from mapmill.session.uploads import stat_all
from mapmill_common.errors import DamagedFile
from mapmill_common.proto.job_pb2 import Destination, StoredFile
from mapmill_common.store.base import Part
from mapmill_common.store.locations import Stores


def download(stores: Stores, files: Sequence[StoredFile], destination: Destination) -> None:
    parts = [Part(file.part_name, stores.shared, file.blob.path) for file in files]
    for file, info in zip(files, stat_all(stores.shared, [part.path for part in parts]), strict=True):
        if info is None:
            raise DamagedFile(file.part_name, "is missing")
        if info.size != file.bytes:
            raise DamagedFile(file.part_name, f"has {info.size} bytes, but was written with {file.bytes}")
    stores.disk.publish(destination.folder, parts, destination.overwrite)
