"""A writer for network stores, which keeps a file's content so that a failed upload can be repeated."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import BinaryIO, cast

_MEMORY_BYTES = 8 << 20


@contextmanager
def spooled(send: Callable[[BinaryIO], None]) -> Iterator[BinaryIO]:
    with tempfile.SpooledTemporaryFile(_MEMORY_BYTES) as spool:
        file = cast(BinaryIO, spool)
        yield file
        file.seek(0)
        send(file)
