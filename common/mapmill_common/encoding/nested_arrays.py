"""The plain arrays inside a nested one, which are its leaves."""

from collections.abc import Iterator

import pyarrow as pa

from mapmill_common.encoding.tags import TUPLE_TAG


def leaf_types(kind: pa.DataType) -> Iterator[pa.DataType]:
    if isinstance(kind, pa.BaseExtensionType):
        yield from leaf_types(kind.storage_type)
    elif not kind.num_fields:
        yield kind
    else:
        for at in range(kind.num_fields):
            yield from leaf_types(kind.field(at).type)


def leaves_of(array: pa.Array) -> Iterator[pa.Array]:
    """Each leaf holds only the values of the array's own rows, even if the array is a slice."""
    array = in_common_form(array)
    if isinstance(array, pa.StructArray):
        for child in array.flatten():
            yield from leaves_of(child)
    elif array.type.num_fields:
        yield from leaves_of(array.flatten())
    else:
        yield array


def in_common_form(array: pa.Array) -> pa.Array:
    """View an extension as its storage, a map as a list of tuples, and a fixed-size list as a list."""
    if isinstance(array, pa.ExtensionArray):
        return in_common_form(array.storage)
    if isinstance(array, pa.MapArray):
        parts = (array.type.key_type, array.type.item_type)
        entry = pa.struct([pa.field(str(at), part, metadata=TUPLE_TAG) for at, part in enumerate(parts)])
        return array.view(pa.list_(entry))
    if isinstance(array, pa.FixedSizeListArray):
        return array.cast(pa.large_list(array.type.value_field))
    return array
