"""Compressed files. A file may hold several members, and none may be cut short or damaged."""

import bz2
import gzip
import io
import lzma
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any, BinaryIO, cast

from mapmill_common.encoding.batch import BATCH_BYTES
from mapmill_common.splits import compression_of
from mapmill_worker.formats.file_range import FileSource

# Sound zstd files that Arrow has no setting to read. Only zstd's message tells them from damaged ones.
_SOUND_BUT_UNREADABLE = {
    "Frame requires too much memory": (
        "this zstd file was made with --long, and its window takes more than the 128 MB that a task allows; "
        "compress it again without, as in `zstd -dc --long=31 FILE | zstd -o NEW.zst`"
    ),
    "Dictionary mismatch": "this zstd file needs the dictionary that it was made with; decompress it first",
}


def decompressed(source: FileSource, compression: str) -> Iterator[bytes]:
    source.file.seek(0)
    try:
        if not source.file.read(1):
            raise EOFError("it is empty")
        source.file.seek(0)
        yield from _DECOMPRESSORS[compression](source.file)
    except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
        if getattr(error, "errno", None):
            raise  # The disk's fault and not the file's, so worth another attempt.
        known = (problem for sign, problem in _SOUND_BUT_UNREADABLE.items() if sign in str(error))
        problem = next(known, f"this file is cut short, damaged, or not {compression} at all ({error})")
        raise source.error(problem) from None


def compressing(out: BinaryIO, suffix: str) -> AbstractContextManager[BinaryIO]:
    """A writer onto `out` that compresses as the suffix says, and leaves `out` open."""
    compression = compression_of(b"part" + suffix.encode())
    if compression == "gzip":
        # With no name or time in the header, each run writes the same bytes.
        return cast(BinaryIO, gzip.GzipFile("", "wb", compresslevel=6, fileobj=out, mtime=0))
    if compression == "bz2":
        return cast(BinaryIO, bz2.BZ2File(out, "wb"))
    return nullcontext(out)


def _chunks(stream: Any) -> Iterator[bytes]:
    with stream:
        while chunk := stream.read(BATCH_BYTES):
            yield chunk


def _zstd(file: BinaryIO) -> Iterator[bytes]:
    import pyarrow as pa

    return _chunks(pa.CompressedInputStream(KeptOpen(file), "zstd"))


def _members(
    file: BinaryIO, start: Callable[[], bz2.BZ2Decompressor | lzma.LZMADecompressor]
) -> Iterator[bytes]:
    # `bz2.open` and `lzma.open` take a damaged later member for trailing rubbish, and drop it in silence.
    data = b""
    while data or (data := file.read(BATCH_BYTES)):
        data = data.lstrip(b"\0")  # Members may be padded.
        if not data:
            continue
        member = start()
        while not member.eof:
            if member.needs_input and not data and not (data := file.read(BATCH_BYTES)):
                raise EOFError("it ends in the middle of its data")
            yield member.decompress(data, BATCH_BYTES)
            data = b""
        data = member.unused_data


class KeptOpen(io.RawIOBase):
    """Shields a file from Arrow, which closes whatever it is given."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def read(self, size: int = -1) -> bytes:
        return self._file.read(size)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._file.seek(offset, whence)

    def tell(self) -> int:
        return self._file.tell()

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True


_DECOMPRESSORS: dict[str, Callable[[BinaryIO], Iterator[bytes]]] = {
    "gzip": lambda file: _chunks(gzip.GzipFile(fileobj=file, mode="rb")),
    "zstd": _zstd,
    "bz2": lambda file: _members(file, bz2.BZ2Decompressor),
    "xz": lambda file: _members(file, lzma.LZMADecompressor),
}
