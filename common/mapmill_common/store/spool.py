"""A writer for stores across a network. It keeps the content until the end, so that it can be sent again."""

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
