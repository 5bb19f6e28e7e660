"""Block files: checksummed Arrow record batches, then their index, then a footer that checks the index."""

import struct
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import IO

import pyarrow as pa
from xxhash import xxh3_64_intdigest as checksum

from mapmill_common.blocks.rows import Rows, slices, windows
from mapmill_common.encoding.batch import BATCH_BYTES
from mapmill_common.errors import DamagedFile
from mapmill_common.pickling import current_needs
from mapmill_common.proto.blocks_pb2 import BlockIndex
from mapmill_common.proto.job_pb2 import Blob
from mapmill_common.store.base import Store

BLOCK_BYTES = 256 << 10
_MAGIC = b"mapmill1"
_END_OF_STREAM = b"\xff\xff\xff\xff\0\0\0\0"
_FOOTER = struct.Struct("<QQ8s")
# A guess at the index's size, which spares most files a second request and small ones a third.
_TAIL_BYTES = 16 << 10
_READ_BYTES = 4 << 20

Read = Callable[[int, int], bytes]
"""(start, size) -> bytes, as `Store.read`."""


class BlockWriter:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.index = BlockIndex()
        self.rows = 0
        self.logical_bytes = 0
        self.file_bytes = 0

    def write(self, rows: Rows, block_bytes: int = BLOCK_BYTES) -> None:
        self.logical_bytes += rows.nbytes
        schema = rows.schema.serialize()
        for block in slices(rows, block_bytes):
            data = b"".join((schema, block.serialize(), _END_OF_STREAM))
            self._file.write(data)
            self.file_bytes += len(data)
            self.rows += len(block)
            self.index.byte_ends.append(self.file_bytes)
            self.index.row_ends.append(self.rows)
            self.index.checksums.append(checksum(data))

    def write_in_order(self, pieces: Iterable[Rows]) -> None:
        for window in windows(pieces, BLOCK_BYTES, keyed=False):
            self.write(window, BATCH_BYTES)

    def finish(self) -> None:
        self.index.classes.update(current_needs().classes)
        index = self.index.SerializeToString(deterministic=True)
        self._file.write(index + _FOOTER.pack(len(index), checksum(index), _MAGIC))


class BlockReader:
    def __init__(self, read: Read, path: str, index: BlockIndex | None = None) -> None:
        self._read = read
        self.path = path
        self._whole: bytes | None = None
        self.index = self._read_index() if index is None else index

    @classmethod
    def open(cls, store: Store, blob: Blob) -> "BlockReader":
        if blob.WhichOneof("place") == "path":
            return cls(store.reader(blob.path), blob.path)
        data = blob.data
        return cls(lambda start, size: data[start:][:size], "in the job")

    def rows(self, start: int, end: int, read_bytes: int = _READ_BYTES) -> Iterator[Rows]:
        index = self.index
        if start >= end:
            return
        if not index.row_ends or end > index.row_ends[-1]:
            raise DamagedFile(self.path, "has too few rows")
        first, last = bisect_right(index.row_ends, start), bisect_right(index.row_ends, end - 1)
        has_classes = bool(index.classes)
        for number, block in enumerate(self._blocks(first, last + 1, read_bytes), first):
            if has_classes:
                current_needs().classes.update(index.classes)
            block_start = index.row_ends[number] - len(block)
            whole = start <= block_start and index.row_ends[number] <= end
            yield block if whole else block[max(0, start - block_start) : end - block_start]

    def _blocks(self, first: int, end: int, read_bytes: int) -> Iterator[Rows]:
        ends = self.index.byte_ends
        while first < end:
            start = ends[first - 1] if first else 0
            stop = bisect_right(ends, start + read_bytes, first + 1, end)
            data = memoryview(self._bytes(start, ends[stop - 1] - start))
            for number in range(first, stop):
                block = data[(ends[number - 1] if number else 0) - start : ends[number] - start]
                if checksum(block) != self.index.checksums[number]:
                    raise DamagedFile(self.path, "fails its checksum")
                yield _decoded(block)
            first = stop

    def _bytes(self, start: int, size: int) -> bytes:
        if self._whole is not None:
            return self._whole[start:][:size]
        try:
            return self._read(start, size)
        except FileNotFoundError:
            raise DamagedFile(self.path, "is missing") from None

    def _read_index(self) -> BlockIndex:
        tail = self._bytes(-_TAIL_BYTES, _TAIL_BYTES)
        if len(tail) < _FOOTER.size or not tail.endswith(_MAGIC):
            raise DamagedFile(self.path, "is cut short")
        size, expected, _ = _FOOTER.unpack(tail[-_FOOTER.size :])
        size += _FOOTER.size
        if len(tail) < _TAIL_BYTES:
            self._whole = tail
        elif len(tail) < size < 2**31:
            tail = self._bytes(-size, size)
        index = tail[-size : -_FOOTER.size]
        if checksum(index) != expected:
            raise DamagedFile(self.path, "has a corrupt index")
        return BlockIndex.FromString(index)


def _decoded(block: memoryview) -> Rows:
    """Opening the block as a stream would parse its schema again, which takes longer than the rest."""
    schema_end = 8 + int.from_bytes(block[4:8], "little")
    return pa.ipc.read_record_batch(pa.py_buffer(block[schema_end:]), _schema(bytes(block[:schema_end])))


@lru_cache(maxsize=64)
def _schema(message: bytes) -> pa.Schema:
    return pa.ipc.read_schema(pa.py_buffer(message))
