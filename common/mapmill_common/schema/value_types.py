"""What kinds of value a column holds, found in the same way whether it is a list or an Arrow array.

A kind is a built-in Python type. All writers start here, so output does not depend on how a column is held.
"""

from collections.abc import Callable, Iterable, Mapping, Set
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import chain
from types import NoneType
from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa

from mapmill_common.encoding.batch import Column
from mapmill_common.encoding.columns import to_python
from mapmill_common.encoding.nanoseconds import holds_nanoseconds
from mapmill_common.encoding.nested_arrays import in_common_form
from mapmill_common.encoding.tags import is_tuple, needs_python_decoding
from mapmill_common.errors import OutputError

MAX_COLUMNS = 10_000
CONTAINERS = frozenset({list, tuple, dict})
_KINDS = CONTAINERS | {bool, int, float, str, bytes, Decimal, date, time, datetime, timedelta, UUID}


def bad_column(name: str, problem: str) -> OutputError:
    return OutputError(f"column {name!r} {problem}")


def classify(column: Column, name: str) -> tuple[Column, frozenset[type]]:
    """The column with subclasses and NumPy values made built-in, and its kinds. An array has one kind."""
    if not isinstance(column, list):
        if column.null_count == len(column):
            return [None] * len(column), frozenset()
        if found := _classify_array(column):
            return found
        column = to_python(column, name)
    classes = set(map(type, column)) - {NoneType}
    if not classes <= _KINDS:
        column = [plain(value, name) for value in column]
        classes = set(map(_kind_of, set(map(type, column))))
    return column, frozenset(classes - {NoneType})


def _kind_of(cls: type) -> type:
    return next((base for base in (datetime, timedelta) if issubclass(cls, base)), cls)


def _classify_array(array: pa.Array) -> tuple[Column, frozenset[type]] | None:
    dtype = array.type
    if needs_python_decoding(dtype):
        return None
    if pa.types.is_dictionary(dtype):
        return _classify_array(array.dictionary_decode())
    for matches, kind, widest in _ARRAY_KINDS:
        if matches(dtype):
            kind = tuple if is_tuple(dtype) else kind
            return array if widest is None or dtype == widest else array.cast(widest), frozenset({kind})
    # Any other array goes through Python, unless that would lose nanoseconds.
    if holds_nanoseconds(dtype) and (common := in_common_form(array)) is not array:
        return _classify_array(common)
    return None


_ARRAY_KINDS: list[tuple[Callable[[pa.DataType], bool], type, pa.DataType | None]] = [
    (lambda dtype: dtype in (pa.large_string(), pa.string()), str, pa.large_string()),
    (lambda dtype: pa.types.is_integer(dtype) and dtype != pa.uint64(), int, pa.int64()),
    (pa.types.is_floating, float, pa.float64()),
    (pa.types.is_struct, dict, None),
    (lambda dtype: dtype in (pa.large_binary(), pa.binary()), bytes, pa.large_binary()),
    (pa.types.is_boolean, bool, None),
    (pa.types.is_date32, date, None),
    (pa.types.is_timestamp, datetime, None),
    (lambda dtype: pa.types.is_list(dtype) or pa.types.is_large_list(dtype), list, None),
    (lambda dtype: dtype == pa.time64("ns"), time, None),
    (lambda dtype: dtype == pa.duration("ns"), timedelta, None),
]


def plain(value: Any, name: str) -> Any:
    """The equal value of a built-in type, for a NumPy value, a subclass, a mapping or a set."""
    if value is None or type(value) in _KINDS:
        return value
    if isinstance(value, np.generic | np.ndarray):
        return _from_numpy(value, name)
    if isinstance(value, datetime):
        # A pandas timestamp keeps its class only if it has nanoseconds. Its null, NaT, becomes None.
        if value != value:
            return None
        return value if getattr(value, "nanosecond", 0) else datetime.combine(value.date(), value.timetz())
    if isinstance(value, timedelta):
        is_fine = getattr(value, "nanoseconds", 0)
        return value if is_fine else timedelta(value.days, value.seconds, value.microseconds)
    for base, convert in _BASES:
        if isinstance(value, base):
            try:
                return convert(value)
            except TypeError as error:
                raise bad_column(
                    name, f"holds a {type(value).__name__} that cannot be written: {error}"
                ) from None
    raise bad_column(
        name,
        f"holds a {type(value).__name__}, which no file or table can hold; "
        "turn it into a dict, text or a number first, as in .map_values(str) or .map_values(vars)",
    )


def _from_numpy(value: Any, name: str) -> Any:
    if value.dtype.kind in "Mm" and np.datetime_data(value.dtype)[0] == "ns":
        coarse = value.astype(f"{value.dtype.kind}8[us]")  # `tolist` would give bare integers.
        if not np.array_equal(coarse, value, equal_nan=True):
            raise bad_column(name, "holds a NumPy time with nanoseconds; round it to microseconds first")
        value = coarse
    converted = value.tolist()
    if isinstance(converted, np.generic):
        raise bad_column(name, f"holds a {type(value).__name__}, which cannot be written exactly")
    return plain(converted, name)


_BASES: list[tuple[type, Callable[[Any], Any]]] = [
    (str, str.__str__),
    (int, int.__index__),
    (float, float.__float__),
    (bytes, bytes),
    (bytearray, bytes),
    (memoryview, bytes),
    (tuple, tuple),
    (list, list),
    (Mapping, dict),
    (Set, sorted),
    (Decimal, Decimal),
    (date, lambda day: date(day.year, day.month, day.day)),
    (UUID, lambda uuid: UUID(int=uuid.int)),
]


def fields_of(dicts: Column, name: str, aligned: bool = True) -> dict[str, Column]:
    """A column for each field, in the order first seen, with None where a dict lacks it.

    Without `aligned`, the Nones may be left out, since for sparse fields they would take most of the memory.
    """
    if not isinstance(dicts, list):
        return dict(zip(dicts.type.names, dicts.flatten(), strict=True))
    if None in dicts:
        dicts = [row or {} for row in dicts]
    names = dict.fromkeys(chain.from_iterable(dicts))
    check_names(names, name)
    check_width(len(names), name)
    if not _is_sparse(dicts, len(names)):
        return {str.__str__(field): [row.get(field) for row in dicts] for field in names}
    columns = _scattered(map(dict.items, dicts), names, len(dicts) if aligned else None)
    return dict(zip(map(str.__str__, names), columns, strict=True))


def positions_of(tuples: Column, name: str, aligned: bool = True) -> list[Column]:
    """A column for each position, with None where a tuple is too short. `aligned` is as for `fields_of`."""
    if not isinstance(tuples, list):
        return list(tuples.flatten())
    if None in tuples:
        tuples = [row or () for row in tuples]
    lengths = set(map(len, tuples))
    check_width(max(lengths), name)
    if len(lengths) == 1:
        return [[row[at] for row in tuples] for at in range(max(lengths))]
    if _is_sparse(tuples, max(lengths)):
        return _scattered(map(enumerate, tuples), range(max(lengths)), len(tuples) if aligned else None)
    return [[row[at] if at < len(row) else None for row in tuples] for at in range(max(lengths))]


def _is_sparse(rows: list[Any], width: int) -> bool:
    return width > 16 and width * len(rows) > 4 * sum(map(len, rows))


def _scattered(rows: Iterable[Iterable[Any]], places: Iterable[Any], length: int | None) -> list[Column]:
    """A column for each place, from rows of (place, value). With no length, the columns have no gaps."""
    columns: dict[Any, list[Any]] = {place: [None] * (length or 0) for place in places}
    for at, row in enumerate(rows):
        for place, value in row:
            if length is None:
                columns[place].append(value)
            else:
                columns[place][at] = value
    return list(columns.values())


def items_of(lists: Column) -> Column:
    """The items of all the lists, in one column."""
    return list(chain.from_iterable(filter(None, lists))) if isinstance(lists, list) else lists.flatten()


def check_names(names: Any, name: str) -> None:
    for field in names:
        if not isinstance(field, str):
            raise bad_column(
                name,
                f"holds a dict with the key {field!r}, but the name of a field must be text; "
                "apply str() to the keys, or write list(the_dict.items())",
            )


def check_width(width: int, name: str) -> None:
    if width > MAX_COLUMNS:
        raise bad_column(
            name, f"would be spread over more than {MAX_COLUMNS:,} columns; write JSON lines instead"
        )
