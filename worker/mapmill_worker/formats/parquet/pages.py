"""The pages of a Parquet column, which pyarrow reads but does not show.

Each page starts with a header in Thrift's compact protocol. The field numbers are those of `PageHeader` in
the format's parquet.thrift.
"""

from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

_TRUE, _FALSE, _I16, _I64, _BINARY, _STRUCT = 1, 2, 4, 6, 8, 12
_HEADER_BYTES = 256
_CODECS = {"LZ4": "lz4_raw"}


class Page(NamedTuple):
    is_dictionary: bool
    values: int
    """The number of values, counting nulls and empty lists."""
    encoding: int
    size: int
    """The size in bytes without compression."""
    start: int
    stored_size: int
    level_sizes: tuple[int, int] | None
    """The sizes of the repetition and definition levels in a version 2 page, which are uncompressed."""
    is_compressed: bool


class Chunk:
    """One column of one row group. Damage raises whichever error the parsing runs into."""

    def __init__(self, file: BinaryIO, metadata: pq.ColumnChunkMetaData, column: pq.ColumnSchema) -> None:
        self._file = file
        self.metadata = metadata
        self.column = column

    def pages(self) -> Iterator[Page]:
        metadata = self.metadata
        at = min(filter(None, (metadata.dictionary_page_offset, metadata.data_page_offset)))
        left = metadata.num_values
        while left > 0:
            page = self._page_at(at)
            if min(page.values, page.size, page.stored_size) < 0:
                raise ValueError("a page has a negative size")
            yield page
            at = page.start + page.stored_size
            left -= 0 if page.is_dictionary else page.values

    def parts(self, page: Page) -> tuple[bytes, memoryview]:
        """The page's repetition levels and its values."""
        if max(page.size, page.stored_size) > self.metadata.total_uncompressed_size + (1 << 20):
            raise ValueError("a page is larger than its column")
        self._file.seek(page.start)
        if page.level_sizes:
            levels = self._file.read(sum(page.level_sizes))
            return levels[: page.level_sizes[0]], self._content(page, len(levels))
        data, repetitions = self._content(page, 0), b""
        if not page.is_dictionary and self.column.max_repetition_level:
            repetitions, data = _split_off(data)
        if not page.is_dictionary and self.column.max_definition_level:
            _, data = _split_off(data)
        return repetitions, data

    def _content(self, page: Page, skipped: int) -> memoryview:
        data, codec = self._file.read(page.stored_size - skipped), self.metadata.compression
        if data and page.is_compressed and codec != "UNCOMPRESSED":
            data = pa.decompress(data, page.size - skipped, _CODECS.get(codec, codec))
        return memoryview(data).cast("B")

    def _page_at(self, start: int) -> Page:
        header, size = self._header_at(start)
        levels, is_compressed = None, True
        if own := header.get(8):
            encoding, levels, is_compressed = own[4], (own[6], own[5]), own.get(7, True)
        else:
            own = header.get(5) or header[7]
            encoding = own[2]
        return Page(7 in header, own[1], encoding, header[2], start + size, header[3], levels, is_compressed)

    def _header_at(self, start: int) -> tuple[dict[int, Any], int]:
        """A header and its length, which is not stored. The page's statistics can make a header long."""
        size = _HEADER_BYTES
        while True:
            self._file.seek(start)
            data = self._file.read(size)
            try:
                return _struct(data, 0)
            except IndexError:
                if len(data) < size or size > self.metadata.total_compressed_size:
                    raise
            size *= 8


def _split_off(data: memoryview) -> tuple[bytes, memoryview]:
    end = 4 + int.from_bytes(data[:4], "little")
    return bytes(data[4:end]), data[end:]


def _struct(data: bytes, at: int) -> tuple[dict[int, Any], int]:
    """A Thrift struct's numbers, flags and structs by field number, and where it ends."""
    fields: dict[int, Any] = {}
    number = 0
    while mark := data[at]:
        step, kind = mark >> 4, mark & 15
        number, at = (number + step, at + 1) if step else signed_at(data, at + 1)
        if _I16 <= kind <= _I64:
            fields[number], at = signed_at(data, at)
        elif kind in (_TRUE, _FALSE):
            fields[number] = kind == _TRUE
        elif kind == _STRUCT:
            fields[number], at = _struct(data, at)
        elif kind == _BINARY:
            at = sum(unsigned_at(data, at))
        else:
            raise ValueError(f"a page header holds the Thrift type {kind}")
    return fields, at + 1


def unsigned_at(data: bytes | memoryview, at: int) -> tuple[int, int]:
    """A number that is stored seven bits to a byte, and where it ends."""
    number = shift = 0
    while (byte := data[at]) > 127:
        number |= (byte & 127) << shift
        shift, at = shift + 7, at + 1
    return number | byte << shift, at + 1


def signed_at(data: bytes | memoryview, at: int) -> tuple[int, int]:
    """A zigzag number, whose sign is in its lowest bit, and where it ends."""
    number, at = unsigned_at(data, at)
    return number >> 1 ^ -(number & 1), at
