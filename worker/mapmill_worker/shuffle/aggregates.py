"""The built-in reducers. The map side prepares partial results, and the reduce side finishes them.

Both sides merge the partial results of a key in the same way, so a merge may happen any number of times.
"""

import operator
import reprlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, islice, repeat
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from mapmill_common.blocks.rows import (
    Rows,
    compared,
    concat,
    has_codes,
    make_rows,
    take,
    weight,
    windows,
    with_columns,
)
from mapmill_common.encoding import columns
from mapmill_common.encoding.batch import Batch
from mapmill_common.encoding.buffers import FLOAT, INT, Numbers, from_numpy, to_numpy
from mapmill_common.encoding.gather import gather
from mapmill_common.errors import UsageError
from mapmill_common.values.arithmetic import fixed_arithmetic
from mapmill_worker.attempt import Attempt
from mapmill_worker.shuffle.exact_sum import total_of
from mapmill_worker.shuffle.sort.groups import LargeGroup, whole_groups
from mapmill_worker.shuffle.sort.in_memory import integer_order
from mapmill_worker.shuffle.sort.merge import WINDOW_BYTES, sorted_rows
from mapmill_worker.spill import SpillSpace

# Aggregating needs no sorted copy, so it can take more at once than sorting can.
_AGGREGATE_BYTES = 2 * WINDOW_BYTES
_OBJECTS_AT_ONCE = 8192
_NONE_REFUSED = "a value is None; filter such pairs out first"


class Merge(NamedTuple):
    """How one column of a key's partial results becomes one value."""

    numbers: np.ufunc
    objects: Callable[[list[Any]], Any]


class Aggregate(NamedTuple):
    merges: dict[str, Merge]
    counts_in: str | None = None
    """The column that starts with a 1 for each pair."""
    finish: Callable[[Rows], pa.Array] = operator.itemgetter("value")


def combine(pieces: Iterable[Rows], name: str, attempt: Attempt) -> Iterator[Rows]:
    if column := AGGREGATES[name].counts_in:
        pieces = (with_columns(rows, **{column: from_numpy(np.ones(len(rows), np.int64))}) for rows in pieces)
    # A loop's variable would keep each window in memory while the next is filled; `map` does not.
    filled = windows(pieces, _AGGREGATE_BYTES, weigh=_aggregating_weight)
    return map(_aggregate, filled, repeat(name), repeat(attempt))


def _aggregating_weight(rows: Rows) -> int:
    """Aggregating copies each distinct key, so rows with long keys can take twice their size."""
    return max(weight(rows), 2 * int(rows.nbytes))


def finish(partials: Iterable[Rows], name: str, space: SpillSpace) -> Iterator[Batch]:
    aggregated = map(_aggregate, windows(partials, WINDOW_BYTES), repeat(name))
    for groups in whole_groups(sorted_rows(aggregated, space), space):
        if isinstance(groups, LargeGroup):
            rows = _aggregate(concat(list(groups.spill.read(0, groups.spill.rows))), name)
        else:
            rows = groups.rows if len(groups.starts) == len(groups.rows) else _aggregate(groups.rows, name)
        yield Batch(rows["key"], AGGREGATES[name].finish(rows))


def _means(rows: Rows) -> pa.Array:
    totals, counts = columns.to_python(rows["value"]), columns.to_python(rows["count"])
    means: list[Any] = []
    try:
        with fixed_arithmetic():
            means.extend(map(operator.truediv, totals, counts))
    except (TypeError, ArithmeticError) as error:
        raise _refusal("mean", rows, len(means), error) from None
    return columns.encode(means)


def _aggregate(rows: Rows, name: str, attempt: Attempt | None = None) -> Rows:
    """One row for each key, in the order first seen. The map side passes `attempt`, for its heaviest key."""
    encoded = compared(rows).dictionary_encode()
    groups = to_numpy(encoded.indices)
    merges = AGGREGATES[name].merges
    if has_codes(rows) or merges["value"] is not _ADD:
        # Groups are numbered as they appear, so the running maximum rises at each key's first row.
        highest = np.maximum.accumulate(groups)
        result = take(rows, np.concatenate([[0], np.flatnonzero(highest[1:] != highest[:-1]) + 1]))
    else:
        result = make_rows(key=encoded.dictionary)
    if attempt:
        attempt.note_heaviest_key(np.bincount(groups), lambda group: result["key"].slice(group, 1))
    totals = {column: _fold(rows[column], groups, result, name, merge) for column, merge in merges.items()}
    return with_columns(result, **totals)


def _fold(values: pa.Array, groups: Numbers, firsts: Rows, name: str, merge: Merge) -> pa.Array:
    if values.type in (INT, FLOAT) and not values.null_count:
        numbers, adds = to_numpy(values), merge is _ADD
        can_overflow = adds and values.type == INT
        if not can_overflow or max(-int(numbers.min()), int(numbers.max())) * len(numbers) < 2**63:
            results = np.zeros(len(firsts), numbers.dtype) if adds else to_numpy(firsts["value"]).copy()
            with np.errstate(all="ignore"):
                merge.numbers.at(results, groups, numbers)
            return from_numpy(results)
    folded = gather(zip(repeat(None), _fold_objects(values, groups, firsts, name, merge)))
    return columns.concat([columns.encode(batch.values, batch.value_kind) for batch in folded])


def _fold_objects(values: pa.Array, groups: Numbers, firsts: Rows, name: str, merge: Merge) -> list[Any]:
    """Merge in Python, for values that NumPy would overflow, round or retype."""
    order = integer_order(groups.astype(np.int64))
    pages = np.split(order, range(_OBJECTS_AT_ONCE, len(order), _OBJECTS_AT_ONCE))
    items = chain.from_iterable(_plain_objects(values.take(from_numpy(page))) for page in pages)
    results = []
    try:
        with fixed_arithmetic(exact=True):
            for size in np.bincount(groups).tolist():
                group = list(islice(items, size))
                if group[0] is None:  # a later None is refused by the merge itself
                    raise TypeError(_NONE_REFUSED)
                results.append(merge.objects(group))
    except (TypeError, ArithmeticError) as error:
        raise _refusal(name, firsts, len(results), error) from None
    return results


def _refusal(name: str, rows: Rows, row: int, error: Exception) -> UsageError:
    key = columns.to_python(rows["key"].slice(row, 1))[0]
    return UsageError(f"reduce({name!r}) cannot take the values of key {reprlib.repr(key)}: {error}")


def _plain_objects(values: pa.Array) -> list[Any]:
    items = columns.to_python(values)
    kinds = set(map(type, items)) - {np.timedelta64}  # a NumPy integer, but item() may drop its unit
    if numpy_kinds := {kind for kind in kinds if issubclass(kind, np.number | np.bool_)}:
        return [item.item() if type(item) in numpy_kinds else item for item in items]
    return items


def _extreme(pick: Callable[[list[Any]], Any], values: list[Any]) -> Any:
    nans = [value for value in values if value is None or value != value]
    if None in nans:
        raise TypeError(_NONE_REFUSED)
    return nans[0] if nans else pick(values)


_ADD = Merge(np.add, total_of)
AGGREGATES = {
    "sum": Aggregate({"value": _ADD}),
    "count": Aggregate({"value": _ADD}, counts_in="value"),
    "min": Aggregate({"value": Merge(np.minimum, partial(_extreme, min))}),
    "max": Aggregate({"value": Merge(np.maximum, partial(_extreme, max))}),
    "mean": Aggregate({"value": _ADD, "count": _ADD}, counts_in="count", finish=_means),
}
