"""How pairs become the named columns of a table."""

from collections.abc import Collection

from mapmill_common.encoding.batch import Column
from mapmill_common.encoding.columns import to_python
from mapmill_common.errors import OutputError
from mapmill_common.schema.value_types import classify, fields_of, positions_of


def key_columns(keys: Column, aligned: bool = True) -> dict[str, Column]:
    """The column `key`, or `key_0` onward for tuples. `aligned` is as for `fields_of`."""
    keys, kinds = classify(keys, "key")
    if tuple not in kinds:
        return {"key": keys}
    if kinds == {tuple} and not has_nulls(keys):
        return {f"key_{at}": column for at, column in enumerate(positions_of(keys, "key", aligned))}
    return fields_of(list(map(_key_fields, to_python(keys))), "key", aligned)


def _key_fields(key: object) -> dict[str, object]:
    return {f"key_{at}": part for at, part in enumerate(key)} if type(key) is tuple else {"key": key}


def value_columns(values: Column, aligned: bool = True) -> dict[str, Column]:
    """A column for each field of the dicts, and the column `value` for anything else."""
    values, kinds = classify(values, "value")
    if dict not in kinds:
        return {"value": values}
    if kinds != {dict} or has_nulls(values):
        values = [value if type(value) is dict else {"value": value} for value in to_python(values)]
    return fields_of(values, "value", aligned)


def check_no_clash(key_names: Collection[str], value_names: Collection[str]) -> None:
    for name in key_names:
        if name in value_names:
            raise OutputError(
                f"column {name!r} would hold both the key and a field of the value; "
                "rename the field, or pass keys=False"
            )


def has_nulls(column: Column) -> bool:
    return None in column if isinstance(column, list) else bool(column.null_count)
