"""Arrow values that Python has no equal for, such as the year 50,000."""

from functools import lru_cache
from typing import Any

import pyarrow as pa

from mapmill_common.encoding.nanoseconds import nanoseconds_of
from mapmill_common.encoding.nested_arrays import leaf_types, leaves_of
from mapmill_common.errors import InputError

_FINE_TIME = pa.time64("ns")


class UnfitValue(InputError, ValueError):
    """Names the value's column. `values/unfit_origin.py` adds the file or the key."""

    def __init__(self, column: str, problem: str) -> None:
        super().__init__(column, problem)
        self.column = column
        self.problem = problem

    def __str__(self) -> str:
        return (
            f"{f'column {self.column!r}' if self.column else 'a column'} holds a value that Python cannot "
            f"hold ({self.problem}); leave the column out with columns=, or convert it with map_batches"
        )


def exact_list(array: pa.Array, name: str) -> list[Any]:
    """`to_pylist`, but a time of day with nanoseconds is refused. With pandas, Arrow would truncate it."""
    kind = array.type
    if (kind.num_fields or kind.id == _FINE_TIME.id) and _holds_fine_times(kind):
        fine_times = (leaf for leaf in leaves_of(array) if leaf.type == _FINE_TIME)
        if any(nanoseconds_of(times).any() for times in fine_times):
            raise UnfitValue(name, f"{kind}: a time of day with nanoseconds")
    try:
        return array.to_pylist()  # type: ignore[no-any-return]
    except (OverflowError, ValueError, KeyError) as error:
        raise UnfitValue(name, f"{kind}: {str(error).partition('. ')[0]}") from None


@lru_cache(maxsize=256)
def _holds_fine_times(kind: pa.DataType) -> bool:
    return _FINE_TIME in leaf_types(kind)
