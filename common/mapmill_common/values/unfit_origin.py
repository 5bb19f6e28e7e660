"""Where a value that Python cannot hold came from.

Such a value is no fault while it stays in Arrow, so it is found only when something asks for it.
"""

import os
import reprlib
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import pyarrow as pa

from mapmill_common.encoding.batch import Batch, Column
from mapmill_common.encoding.columns import to_python
from mapmill_common.encoding.unfit_values import UnfitValue
from mapmill_common.errors import InputError
from mapmill_common.splits import name_of

_brief = reprlib.Repr()
_brief.maxstring = 4096  # The key is often a file's path.


@contextmanager
def locating_unfit_values(batches: Iterable[Batch]) -> Iterator[Iterator[Batch]]:
    """Pass the batches through, and add the latest one's file or key to an UnfitValue's message."""
    latest = Batch([], [])

    def watched() -> Iterator[Batch]:
        nonlocal latest
        for latest in batches:  # noqa: UP028
            yield latest

    try:
        yield watched()
    except UnfitValue as error:
        raise InputError(with_location(error, latest)) from None


def with_location(error: UnfitValue, batch: Batch) -> str:
    """The error's text, after the file or else the key, if the value is in this batch."""
    column = batch.values
    if isinstance(column, pa.StructArray) and column.type.get_field_index(error.column) >= 0:
        column = column.field(error.column)
    if not _is_unfit(column):
        return str(error)
    if batch.origin:
        return f"{os.fsdecode(name_of(batch.origin.file))}: {error}"
    row = bisect_left(range(len(column)), True, key=lambda last: _is_unfit(column[: last + 1]))
    key = batch.keys[row : row + 1]
    return str(error) if _is_unfit(key) else f"key {_brief.repr(to_python(key)[0])}: {error}"


def _is_unfit(column: Column) -> bool:
    try:
        to_python(column)
    except UnfitValue:
        return True
    return False
