"""Pairs as an Arrow record batch, which is how they are shuffled and stored.

The columns are `key` and `value`. For a shuffle, keys that are not all str, all bytes or all 64-bit
integers have their `code` beside them, and it is the code that is compared. On the way to a reducer, a
`bundle` of values may stand in for `value`.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from mapmill_common.blocks.row_sizes import bytes_between, field_count
from mapmill_common.encoding import columns
from mapmill_common.encoding.batch import Batch
from mapmill_common.encoding.buffers import BYTES, INT, TEXT, Numbers, from_numpy, to_numpy
from mapmill_common.encoding.sort_keys import inverted, key_codes
from mapmill_common.encoding.unfit_values import UnfitValue

Rows: TypeAlias = pa.RecordBatch
Weigh: TypeAlias = Callable[[Rows], int]

# The working memory that sorting or grouping needs for each row.
_WORK_BYTES_PER_ROW = 24
# Every value, even None, takes a pointer in a Python list.
_BYTES_PER_VALUE = 8
# A low estimate of what an item of a tuple or a dict takes in Python, however small it is in a column.
_BYTES_PER_FIELD = 24


def make_rows(**named: pa.Array) -> Rows:
    return pa.RecordBatch.from_arrays(list(named.values()), names=list(named))


def with_columns(rows: Rows, **named: pa.Array) -> Rows:
    return make_rows(**dict(zip(rows.schema.names, rows.columns, strict=True)) | named)


def from_batch(batch: Batch) -> Rows:
    keys = columns.encode(batch.keys, batch.key_kind)
    return make_rows(key=keys, value=columns.encode(batch.values, batch.value_kind))


def to_batch(rows: Rows) -> Batch:
    return Batch(rows["key"], rows["value"])


def for_shuffle(batch: Batch) -> Rows:
    keys = batch.keys
    keys = columns.native_column(keys, batch.key_kind) if isinstance(keys, list) else columns.encode(keys)
    values = columns.encode(batch.values, batch.value_kind)
    if keys is None:
        codes = key_codes(batch.keys)  # before encoding, as this has the better error for a wrong key
        return make_rows(key=columns.encode(batch.keys), value=values, code=codes)
    rows = make_rows(key=keys, value=values)
    return rows if keys.type in (TEXT, BYTES, INT) and not keys.null_count else with_codes(rows)


def has_codes(rows: Rows) -> bool:
    return rows.schema.get_field_index("code") >= 0  # type: ignore[no-any-return]


def _is_bundled(rows: Rows) -> bool:
    return rows.schema.get_field_index("bundle") >= 0  # type: ignore[no-any-return]


def with_bundles(keys: Rows, values: pa.Array, bounds: Numbers) -> Rows:
    return keys.append_column("bundle", pa.LargeListArray.from_arrays(from_numpy(bounds), values))


def _as_bundles(rows: Rows) -> Rows:
    if _is_bundled(rows):
        return rows
    return with_bundles(rows.drop_columns("value"), rows["value"], np.arange(len(rows) + 1))


def all_values(rows: Rows) -> pa.Array:
    return columns.encode(rows["bundle"].flatten()) if _is_bundled(rows) else rows["value"]


def unbundled(rows: Rows) -> Rows:
    """One row for each value. Bundled rows lose their keys."""
    return make_rows(value=all_values(rows)) if _is_bundled(rows) else rows


def value_bounds(rows: Rows, row_bounds: Numbers) -> Numbers:
    """Positions among the rows, as positions among all their values."""
    return _bundle_bounds(rows)[row_bounds] if _is_bundled(rows) else row_bounds


def _bundle_bounds(rows: Rows) -> Numbers:
    """Where each bundle starts among all their values, and where the last one ends."""
    offsets = to_numpy(rows["bundle"].offsets)
    return offsets - offsets[0]  # type: ignore[no-any-return]


def value_count(rows: Rows) -> int:
    return int(_bundle_bounds(rows)[-1]) if _is_bundled(rows) else len(rows)


def with_codes(rows: Rows) -> Rows:
    return rows if has_codes(rows) else with_columns(rows, code=key_codes(rows["key"]))


def descending(rows: Rows) -> Rows:
    return with_columns(rows, code=inverted(with_codes(rows)["code"]))


def compared(rows: Rows) -> pa.Array:
    """The column that decides grouping and order."""
    return rows["code" if has_codes(rows) else "key"]


def key_form(rows: Rows) -> pa.DataType | None:
    """The keys' type, or None for key codes. Only rows of the same form can be compared directly."""
    return None if has_codes(rows) else rows.schema.field("key").type


def take(rows: Rows, positions: Numbers) -> Rows:
    if not _is_bundled(rows):
        return rows.take(from_numpy(positions))
    old = _bundle_bounds(rows)  # Arrow takes from lists several times more slowly than this.
    sizes = np.diff(old)[positions]
    bounds = np.append(0, sizes.cumsum())
    places = np.repeat(old[positions] - bounds[:-1], sizes)
    places += np.arange(len(places))
    values = rows["bundle"].flatten().take(from_numpy(places))
    return with_bundles(take(rows.drop_columns("bundle"), positions), values, bounds)


def concat(pieces: Sequence[Rows], keyed: bool = True) -> Rows:
    """With `keyed`, the keys can still be compared afterwards."""
    if len(pieces) == 1:
        return pieces[0]
    schema = pieces[0].schema
    if all(schema.equals(piece.schema, check_metadata=True) for piece in pieces):
        return pa.concat_batches(pieces)
    if keyed and len(set(map(key_form, pieces))) > 1:
        pieces = [with_codes(piece) for piece in pieces]
    if any(map(_is_bundled, pieces)):
        pieces = [_as_bundles(piece) for piece in pieces]
    names = pieces[0].schema.names
    return make_rows(**{name: columns.concat([piece[name] for piece in pieces]) for name in names})


def weight(rows: Rows) -> int:
    return rows.nbytes + _WORK_BYTES_PER_ROW * len(rows) + _BYTES_PER_VALUE * value_count(rows)  # type: ignore[no-any-return]


def object_weight(rows: Rows) -> int:
    """The weight of rows whose values all become Python objects at once."""
    field = rows.schema.field
    kind = field("bundle").type.value_type if _is_bundled(rows) else field("value").type
    return weight(rows) + _BYTES_PER_FIELD * field_count(kind) * value_count(rows)


def windows(
    pieces: Iterable[Rows], limit_bytes: int, keyed: bool = True, weigh: Weigh = weight
) -> Iterator[Rows]:
    """Pieces joined up to a logical size. Free memory plays no part, or results would depend on it."""
    held: list[Rows] = []
    size = 0
    for piece in pieces:
        if len(piece):
            held.append(piece)
            size += weigh(piece)
        del piece  # or the piece would stay in memory while the next is made
        if size >= limit_bytes:
            size = 0
            yield from _emptied(held, keyed)
    if held:
        yield from _emptied(held, keyed)


def _emptied(held: list[Rows], keyed: bool) -> Iterator[Rows]:
    try:
        held[:] = [concat(held, keyed)]
    except UnfitValue:
        # Pieces of different types are joined by way of Python. Without `keyed`, they can stay apart.
        if keyed:
            raise
    while held:
        yield held.pop(0)


def slices(rows: Rows, limit_bytes: int, weigh: Weigh = weight) -> Iterator[Rows]:
    count = value_count(rows)
    starts: Iterable[int] = range(0, count, max(1, count * limit_bytes // max(1, weigh(rows))))
    if _is_bundled(rows):
        starts = dict.fromkeys((_bundle_bounds(rows).searchsorted(np.array(starts), "right") - 1).tolist())
    bounds = [*starts, len(rows)]
    # Large values may stand together, as one key's do, so that a slice is far above the average.
    sizes = bytes_between(rows.columns, np.array(bounds)).tolist() if len(bounds) > 2 else [0]
    for (start, end), size in zip(pairwise(bounds), sizes, strict=False):
        piece = rows.slice(start, end - start)
        yield from slices(piece, limit_bytes, weigh) if size > 2 * limit_bytes else [piece]
