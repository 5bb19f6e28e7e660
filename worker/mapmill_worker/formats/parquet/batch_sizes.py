"""How many rows of a Parquet file to decode at a time.

pyarrow decodes a number of rows, whatever their size, and a small file can hold gigabytes. So the headers of
the pages are read first. They show where in a row group its bytes lie, to within a page of each column, and
pyarrow holds that much in any case.
"""

import struct
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from mapmill_common.encoding.batch import BATCH_BYTES, BATCH_ROWS
from mapmill_worker.formats.parquet.encodings import longest_entry, prefix_lengths, row_starts
from mapmill_worker.formats.parquet.pages import Chunk, Page

# A read aims at BATCH_BYTES. Where only its worst case is known, that may be this many times as much.
_SLACK = 32
_STRETCH_BYTES = _SLACK // 2 * BATCH_BYTES
_VALUE_BYTES = 8
_CAUTIOUS_ROWS = 64
_DICTIONARY_ENCODINGS = (2, 8)
_DELTA_BYTE_ARRAY = 7
_DAMAGE = (ArithmeticError, LookupError, OSError, RecursionError, TypeError, ValueError, struct.error)


class _Span(NamedTuple):
    """Rows that follow one another, and about how many bytes they decode to."""

    rows: int
    size: float


def batch_bytes(columns: int) -> int:
    """Each column has a cost in every batch, so very wide tables get larger batches."""
    return min(max(BATCH_BYTES, columns << 11), 8 * BATCH_BYTES)


def read_sizes(
    file: BinaryIO, metadata: pq.FileMetaData, group: int, leaves: Sequence[int], extra_row_bytes: int
) -> list[int]:
    """The number of rows in each read of these columns of a row group."""
    row_group, schema = metadata.row_group(group), metadata.schema
    rows = row_group.num_rows
    if rows < 2:
        return [1] * rows
    columns = [_spans(Chunk(file, row_group.column(leaf), schema.column(leaf)), rows) for leaf in leaves]
    return _cut([*columns, [_Span(rows, rows * extra_row_bytes)]], rows, batch_bytes(len(leaves)))


def _cut(columns: list[list[_Span]], rows: int, aim: int) -> list[int]:
    if rows <= BATCH_ROWS and sum(span.size for spans in columns for span in spans) <= aim:
        return [rows]
    changes = {0: 0.0, rows: 0.0}  # At each of these rows, the size of a row changes by so much.
    for spans in columns:
        start = 0
        for span in spans:
            if (end := min(start + span.rows, rows)) > start:
                changes[start] += span.size / span.rows
                changes[end] = changes.get(end, 0.0) - span.size / span.rows
                start = end
    places, steps = np.array(sorted(changes.items())).T
    row_bytes = steps.cumsum()[:-1].clip(aim / (BATCH_ROWS - 1), aim)
    before = np.append(0, (row_bytes * np.diff(places)).cumsum())
    cuts = np.interp(np.arange(0, before[-1], aim), before, places).astype(np.int64)
    return [size for size in np.diff(cuts, append=rows).tolist() if size]


def _spans(chunk: Chunk, rows: int) -> list[_Span]:
    try:
        return _measured_spans(chunk, rows)
    except (*_DAMAGE, pa.ArrowException) as error:
        if getattr(error, "errno", None) or isinstance(error, MemoryError):
            raise
        # pyarrow will say what is wrong. Or it knows an encoding that pages.py lacks, such as Hadoop's LZ4.
        return [_Span(rows, rows * BATCH_BYTES / _CAUTIOUS_ROWS)]


def _measured_spans(chunk: Chunk, rows: int) -> list[_Span]:
    values, stored = chunk.metadata.num_values, chunk.metadata.total_uncompressed_size
    is_nested = chunk.column.max_repetition_level > 0
    if chunk.column.physical_type != "BYTE_ARRAY":
        width = max(_VALUE_BYTES, chunk.column.length or 0)
        if not is_nested or values * width <= _STRETCH_BYTES:
            return [_Span(rows, values * width)]
        pages = [(page, float(page.values * width)) for page in chunk.pages() if not page.is_dictionary]
    elif values * stored <= BATCH_BYTES:  # No value is larger than all that is stored.
        return [_Span(rows, values * (_VALUE_BYTES + stored / _SLACK) + stored)]
    else:
        pages = list(_sized_pages(chunk))
    if not is_nested:
        return [_Span(page.values, size) for page, size in pages]
    total = sum(size for _, size in pages)
    if total <= _STRETCH_BYTES or _is_even(chunk, pages, rows * BATCH_BYTES / total):
        return [_Span(rows, total)]
    return list(_counted_spans(chunk, pages))


def _sized_pages(chunk: Chunk) -> Iterator[tuple[Page, float]]:
    """The data pages of a column of text or bytes, each with about how many bytes it decodes to."""
    entry_bytes = 0.0
    for page in chunk.pages():
        if page.is_dictionary:
            longest = longest_entry(chunk.parts(page)[1], page.values)
            entry_bytes = max(page.size / max(page.values, 1) - 4, longest / _SLACK)
            continue
        size: float = page.values * _VALUE_BYTES
        if page.encoding in _DICTIONARY_ENCODINGS:
            size += page.values * entry_bytes
        else:
            size += page.size
        if page.encoding == _DELTA_BYTE_ARRAY and (data := chunk.parts(page)[1]):
            prefixes = prefix_lengths(data)
            size += max(int(prefixes.sum()), page.values * int(prefixes.max(initial=0)) / _SLACK)
        yield page, size


def _is_even(chunk: Chunk, pages: list[tuple[Page, float]], rows_in_a_read: float) -> bool:
    """Whether every stretch of pages has more rows than a read takes, so that no read covers one.

    A header counts the items of lists and not their rows. Counting rows is slow, and this stops early.
    """
    stretch: list[Page] = []
    stretch_bytes = 0.0
    for page, size in pages:
        stretch.append(page)
        stretch_bytes += size
        if stretch_bytes >= _STRETCH_BYTES:
            counts = accumulate(rows for held in stretch for _, rows in _runs(chunk, held))
            if size > _STRETCH_BYTES or not any(count > rows_in_a_read for count in counts):
                return False
            stretch, stretch_bytes = [], 0.0
    return True


def _counted_spans(chunk: Chunk, pages: list[tuple[Page, float]]) -> Iterator[_Span]:
    rows, size = 0, 0.0
    for page, page_size in pages:
        for values, starts in _runs(chunk, page):
            if starts and rows and size > BATCH_BYTES / _SLACK:
                yield _Span(rows, size)
                rows, size = 0, 0.0
            rows, size = rows + starts, size + page_size * values / page.values
    yield _Span(rows, size)


def _runs(chunk: Chunk, page: Page) -> Iterable[tuple[int, int]]:
    return row_starts(chunk.parts(page)[0], page.values, chunk.column.max_repetition_level)
