"""Python values as Arrow columns and back, with nothing changed on the way.

Arrow would quietly retype a mixture or a subclass, so `encode` takes the first form that is exact:
- native: values of one exact plain type, perhaps with None, or tuples or dicts of one shape, field by field
- plain objects of one class: a struct of their fields, with the class in the metadata
- integers among floats: floats, with a flag on each integer
- one pickle for each value

A struct's tag (see `tags.py`) tells `to_python` which form it has. Each batch picks its own form, so `concat`
must join columns of different forms, and falls back on pickles.
"""

import pickle
import struct
from collections.abc import Iterable, Sequence
from datetime import date
from functools import lru_cache
from itertools import chain, islice, repeat
from operator import itemgetter
from types import NoneType
from typing import Any

import numpy as np
import pyarrow as pa

from mapmill_common.encoding import buffers, mixed_types, plain_objects, tags
from mapmill_common.encoding.batch import WIDEST_STRUCT, Column, Repeated
from mapmill_common.encoding.buffers import BYTES, FLOAT, INT, TEXT
from mapmill_common.encoding.dicts import dicts_of
from mapmill_common.encoding.flat_values import flat_size
from mapmill_common.encoding.unfit_values import exact_list
from mapmill_common.pickling import Pickled, ValuePickler

_PLAIN = {str: TEXT, bytes: BYTES, int: INT, float: FLOAT, bool: pa.bool_(), date: pa.date32()}
_WIDER = {
    **dict.fromkeys((pa.string(), pa.string_view()), TEXT),
    **dict.fromkeys((pa.binary(), pa.binary_view()), BYTES),
    **dict.fromkeys((pa.int8(), pa.int16(), pa.int32(), pa.uint8(), pa.uint16(), pa.uint32()), INT),
    pa.float32(): FLOAT,
}
_ODD_LAYOUTS = (pa.DictionaryType, pa.RunEndEncodedType, pa.UnionType, pa.ListViewType, pa.LargeListViewType)
_LISTS = (pa.ListType, pa.LargeListType)
_FEWEST_DICTS = 4
# Arrow cannot write types that nest 64 deep, as the values of a loop of joins do.
_DEEPEST_TUPLE = 24


def tuple_column(children: Sequence[pa.Array], mask: pa.Array | None = None) -> pa.Array:
    children = [_pickled(to_python(c)) if _depth(c.type) >= _DEEPEST_TUPLE else c for c in children]
    fields = [pa.field(str(i), child.type, metadata=tags.TUPLE_TAG) for i, child in enumerate(children)]
    return pa.StructArray.from_arrays(children, fields=fields, mask=mask)


def _depth(kind: pa.DataType) -> int:
    return 1 + max(_depth(field.type) for field in kind) if tags.is_tuple(kind) else 0


def encode(column: Column, known_kind: type | None = None) -> pa.Array:
    if not isinstance(column, list):
        kind = column.type
        if (wider := _WIDER.get(kind)) is not None:
            return column.cast(wider)
        return _in_plain_layout(column) if _has_odd_layout(kind) else column
    native = native_column(column, known_kind)
    if native is None:
        native = _object_column(column)
    if native is None:
        native = mixed_types.number_column(column)
    return _pickled(column) if native is None else native


@lru_cache(maxsize=256)
def _has_odd_layout(kind: pa.DataType) -> bool:
    """Arrow cannot reorder some odd layouts, and a slice of the others carries the whole array's data."""
    if isinstance(kind, pa.BaseExtensionType):
        return _has_odd_layout(kind.storage_type)
    odd = isinstance(kind, _ODD_LAYOUTS) or kind in (pa.string_view(), pa.binary_view())
    return odd or any(_has_odd_layout(kind.field(i).type) for i in range(kind.num_fields))


def _in_plain_layout(column: pa.Array) -> pa.Array:
    kind = column.type
    if isinstance(kind, pa.DictionaryType):
        return encode(column.dictionary).take(column.indices)
    if not isinstance(kind, pa.StructType):
        return encode(to_python(column))
    children = map(column.field, range(kind.num_fields))
    plain = [encode(child) if _has_odd_layout(child.type) else child for child in children]
    fields = [field.with_type(child.type) for field, child in zip(kind, plain, strict=True)]
    return pa.StructArray.from_arrays(plain, fields=fields, mask=column.is_null())


def native_column(values: list[Any], known_kind: type | None = None) -> pa.Array | None:
    """The values as plain Arrow values or structs, where that is exact."""
    if not values:
        return pa.nulls(0)
    kind = type(values[0])
    if not known_kind and len(mixed_types.first_kinds(values) - {NoneType}) > 1:
        return None
    try:
        if type(values) is Repeated and kind is str:
            return buffers.repeated_text(values[0], len(values))
        if type(values) is Repeated and kind in (int, float):
            number = buffers.to_numpy(buffers.number_array(values[:1], _PLAIN[kind]))
            return buffers.from_numpy(number.repeat(len(values)))
        if known_kind or _all_are(kind, map(type, values)):
            return _column_of(kind, values)
        kinds = set(map(type, values)) - {NoneType}
        if len(kinds) == 1 and (kind := kinds.pop()) in _PLAIN:
            return pa.array(values, _PLAIN[kind])
    except (OverflowError, struct.error, UnicodeEncodeError):
        pass  # an integer past 64 bits, or a lone surrogate
    return None


def _all_are(expected: object, found: Iterable[object]) -> bool:
    items = list(found)
    return items.count(expected) == len(items)


def _column_of(kind: type, values: list[Any]) -> pa.Array | None:
    if kind is str:
        return buffers.text_array(values)
    if kind is int or kind is float:
        return buffers.number_array(values, _PLAIN[kind])
    if kind is bytes:
        return buffers.bytes_array(values)
    if kind is bool:
        return buffers.from_numpy(np.frombuffer(bytes(values), np.int8)).cast(pa.bool_())
    if kind is date:
        days = buffers.to_numpy(buffers.number_array(list(map(date.toordinal, values)), INT))
        return buffers.from_numpy((days - date(1970, 1, 1).toordinal()).astype(np.int32)).view(_PLAIN[date])
    if kind is NoneType:
        return pa.nulls(len(values))
    if kind is tuple and values[0] and _all_are(len(values[0]), map(len, values)):
        return tuple_column(_fields(values, range(len(values[0]))))
    if kind is dict and len(values) >= _FEWEST_DICTS and 0 < len(names := [*values[0]]) <= WIDEST_STRUCT:
        found = list(chain.from_iterable(values))
        if found == names * len(values) and _all_are(str, map(type, found)):
            return pa.StructArray.from_arrays(_fields(values, names), names)
    return None


def _fields(values: list[Any], places: Iterable[Any]) -> list[pa.Array]:
    return [encode(list(map(itemgetter(place), values))) for place in places]


def _object_column(values: list[Any]) -> pa.Array | None:
    """Plain objects of one class, as a struct: its first field holds their fields, its second their class."""
    cls = type(values[0])
    is_plain = len(values) >= _FEWEST_DICTS and plain_objects.fields_kind(cls)
    if not is_plain or not _all_are(cls, map(type, values)):
        return None
    parts = plain_objects.taken_apart(values)
    if min(map(flat_size, parts)) < 0 or (fields := native_column(parts)) is None:
        return None
    class_field = pa.field("class", pa.null(), metadata={b"pickle": ValuePickler().plain_bytes(cls)})
    tagged = [pa.field("fields", fields.type, metadata=tags.PYTHON_TAG), class_field]
    return pa.StructArray.from_arrays([fields, pa.nulls(len(values))], fields=tagged)


def _pickled(values: list[Any]) -> pa.Array:
    dumps = ValuePickler().plain_bytes
    pickles = [
        value if (kind := type(value)) is Pickled else pickle.dumps(value) if kind in _PLAIN else dumps(value)
        for value in values
    ]
    return pa.StructArray.from_arrays([buffers.bytes_array(pickles)], fields=[tags.PICKLE_FIELD])


def concat(columns: Sequence[pa.Array]) -> pa.Array:
    """One column from several. Mixed forms are promoted to pickles, field by field where that can be."""
    kind = next((column.type for column in columns if column.type != pa.null()), pa.null())
    columns = [pa.nulls(len(column), kind) if column.type == pa.null() else column for column in columns]
    if all(kind.equals(column.type, check_metadata=True) for column in columns):
        return pa.concat_arrays(columns)
    if _field_names(kind) and _all_are(_field_names(kind), (_field_names(column.type) for column in columns)):
        fields = [concat(parts) for parts in zip(*(column.flatten() for column in columns), strict=True)]
        mask = pa.concat_arrays([column.is_null() for column in columns])
        if tags.is_tuple(kind):
            return tuple_column(fields, mask)
        typed = [
            field.with_type(child.type).with_nullable(True) for field, child in zip(kind, fields, strict=True)
        ]
        return pa.StructArray.from_arrays(fields, fields=typed, mask=mask)
    if all(isinstance(column, pa.LargeListArray) and not column.null_count for column in columns):
        sizes = [buffers.to_numpy(column.value_lengths()) for column in columns]
        bounds = buffers.from_numpy(np.concatenate([[0], *sizes]).cumsum())
        return pa.LargeListArray.from_arrays(bounds, concat([encode(column.flatten()) for column in columns]))
    if all(column.type in (INT, FLOAT, mixed_types.NUMBERS) for column in columns):
        return encode([value for column in columns for value in to_python(column)])
    pickles = [each if tags.is_plain_pickles(each.type) else _pickled(to_python(each)) for each in columns]
    return pa.concat_arrays(pickles)


def _field_names(kind: pa.DataType) -> list[Any]:
    return [(field.name, field.metadata) for field in kind] if isinstance(kind, pa.StructType) else []


def to_python(column: Column, name: str = "") -> list[Any]:
    """Raises UnfitValue, which names the column `name`, or else the outermost field."""
    if isinstance(column, list):
        return column
    kind = column.type
    if isinstance(kind, _LISTS) and kind.value_type.num_fields and not _has_odd_layout(kind):
        items = iter(to_python(column.flatten(), name))  # Arrow would turn the tuples among them into dicts.
        sizes = column.value_lengths().to_pylist()
        return [None if size is None else list(islice(items, size)) for size in sizes]
    if not isinstance(kind, pa.StructType) or not kind.num_fields:
        return exact_list(column, name)
    if column.null_count:
        present = iter(to_python(column.drop_null(), name))
        return [next(present) if valid else None for valid in column.is_valid().to_pylist()]
    if mixed_types.is_numbers(kind):
        return mixed_types.numbers_of(*column.flatten())
    names = kind.names
    labels = repeat(name) if name or tags.is_tuple(kind) else names
    children = list(map(to_python, column.flatten(), labels))
    if tags.is_plain_pickles(kind):
        return [pickle.loads(data) for data in children[0]]
    if tags.needs_python_decoding(kind):
        return plain_objects.put_together(pickle.loads(kind.field(1).metadata[b"pickle"]), children[0])
    if tags.is_tuple(kind):
        return list(zip(*children, strict=True))
    return dicts_of(names, children)
