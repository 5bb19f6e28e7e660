"""Open a blob: bytes that travel inside the job, or a file in the store that the job names."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from mapmill_common.errors import DamagedFile
from mapmill_common.proto.job_pb2 import Blob
from mapmill_common.store.base import Store


@contextmanager
def open_blob(store: Store, blob: Blob) -> Iterator[BinaryIO]:
    try:
        with store.open(blob.path) if blob.HasField("path") else io.BytesIO(blob.data) as file:
            yield file
    except FileNotFoundError:
        raise DamagedFile(blob.path, "is missing") from None
