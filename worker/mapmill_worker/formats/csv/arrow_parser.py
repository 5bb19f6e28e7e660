"""CSV a block at a time with Arrow, for blocks where that is sure to give what `RowParser` would.

Arrow is more lenient with quotes and numbers, and knows no line numbers, so anything unusual is declined.
"""

import codecs
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from mapmill_common.encoding import buffers
from mapmill_common.encoding.batch import Column
from mapmill_worker.formats.csv.columns import CsvColumns
from mapmill_worker.formats.csv.field_types import EXACT_FLOATS_END, converted

_NUMBERS = {"int": buffers.INT, "float": buffers.FLOAT}
_ODD_NUMBERS = (b"0x", b"0X", b"n(", b"N(")
_TINY_EXPONENT = re.compile(rb"-(?<=[eE]-)\d{3}")


class ArrowParser:
    def __init__(self, columns: CsvColumns, delimiter: str, quote: str, escape: str) -> None:
        self._columns = columns
        self._delimiter = delimiter
        self._quote = quote
        self._escape = escape
        self._usable = (delimiter + quote + escape).isascii()
        mark = f"\\x{ord(delimiter):02x}"
        if quote:
            q = f"\\x{ord(quote):02x}"
            # Arrow drops every escape, so each must be one that `Escapes` would drop too.
            e = f"\\x{ord(escape):02x}" if escape else ""
            escaped = f"|{e}[{q}{e}]" if escape else ""
            field = rf"(?:{q}(?:[^{q}{e}]|{q}{q}{escaped})*{q}|[^{q}{e}{mark}\r\n][^{e}{mark}\r\n]*)?"
            self._well_quoted = rf"\A{field}(?:[{mark}\r\n]{field})*\z"

    def parse(self, block: bytes) -> tuple[Column, int] | None:
        """The records at the start of the block and how many bytes they took, or None to decline."""
        if not self._usable or not (size := self._closed_size(block)):
            return None
        block = block[:size]
        if block.startswith(codecs.BOM_UTF8) or b"\0" in block:
            return None
        try:
            if not block.isascii():
                block.decode()
            kept = self._read(block, _NUMBERS)
            if any(column.type == buffers.FLOAT and _may_be_inexact(column, block) for column in kept):
                kept = self._read(block, {"int": buffers.INT})
            if self._has_blank_row(kept[0], block):
                return None
            typed = [
                converted(column, kind) if kind and column.type == buffers.TEXT else column
                for column, kind in zip(kept, self._columns.types, strict=True)
            ]
        except (ValueError, ArithmeticError):
            return None
        return self._columns.records(typed) if len(kept[0]) else [], size

    def _closed_size(self, block: bytes) -> int:
        """How much of the block is whole rows with their quotes in order."""
        quote = self._quote.encode()
        if not quote or quote not in block or self._is_well_quoted(block):
            return len(block)
        # The block may end within a field that holds line ends. An even count of quotes hints at an end.
        end, quotes = len(block), block.count(quote)
        while quotes % 2:
            last_quote = block.rfind(quote, 0, end)
            start = block.rfind(b"\n", 0, last_quote) + 1
            quotes -= block.count(quote, start, end)
            end = start
        return end if end < len(block) and self._is_well_quoted(block[:end]) else 0

    def _is_well_quoted(self, block: bytes) -> bool:
        return bool(pc.match_substring_regex(buffers.bytes_array([block]), self._well_quoted).true_count)

    def _read(self, block: bytes, numbers: dict[str, pa.DataType]) -> list[pa.Array]:
        names = [str(at) for at in self._columns.positions]
        padding = [str(at) for at in self._columns.padding]
        types = dict.fromkeys(names + padding, buffers.TEXT)
        # Arrow takes 0x10 and nan(1) for numbers. Python does not, so it converts such blocks.
        if any(self._columns.types) and not any(odd[1:] in block and odd in block for odd in _ODD_NUMBERS):
            types |= {
                name: numbers[kind]
                for name, kind in zip(names, self._columns.types, strict=True)
                if kind in numbers
            }
        table = csv.read_csv(
            pa.BufferReader(block),
            csv.ReadOptions(
                use_threads=False,
                block_size=len(block) + 1,
                column_names=list(map(str, range(self._columns.width))),
            ),
            csv.ParseOptions(
                delimiter=self._delimiter,
                quote_char=self._quote or False,
                escape_char=self._escape if self._escape and self._quote.encode() in block else False,
                newlines_in_values=True,
            ),
            csv.ConvertOptions(
                check_utf8=False, column_types=types, null_values=[""], include_columns=names + padding
            ),
        )
        if any(pc.max(pc.binary_length(table[name])).as_py() for name in padding):
            raise ValueError("a column with no name has a value")
        kept = table.columns[: len(names)]
        return [column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in kept]

    def _has_blank_row(self, column: pa.Array, block: bytes) -> bool:
        if self._columns.width == 1 or not len(column):
            return False
        if not column.null_count and (
            column.type != buffers.TEXT or pc.min(pc.binary_length(column)).as_py()
        ):
            return False
        lines = b"\n%b\n" % block.replace(b"\r", b"\n")
        return b"\n%b\n" % (self._delimiter.encode() * (self._columns.width - 1)) in lines


def _may_be_inexact(floats: pa.Array, block: bytes) -> bool:
    """Whether a number may have become infinity or zero, or a whole one may have lost its last digits."""
    least, most = pc.min_max(pc.abs(floats)).as_py().values()
    if most is not None and most >= EXACT_FLOATS_END:
        return True
    if least != 0:
        return False
    data = np.frombuffer(block, np.uint8)  # NumPy is quickest to rule out a negative exponent.
    has_exponent = ((data[1:] == ord("-")) & (data[:-1] | 0x20 == ord("e"))).any()
    return b"0" * 200 in block or bool(has_exponent and _TINY_EXPONENT.search(block))
