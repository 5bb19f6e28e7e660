"""Rows for the steps, and for the shapes of keys and values that cross a shuffle."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import nullcontext
from operator import itemgetter, neg
from pathlib import Path
from typing import Any

import mapmill as mm
from benchmarks.wide import functions as fn
from benchmarks.wide.row import Case, Mapper, Row, groups, totals
from benchmarks.wide.sources import lines

Reducer = Callable[[Any, Any], Any]


def summed(name: str, mapper: Mapper, near: str = "sum", plain: Mapper | None = None) -> Row:
    return Row(
        name,
        lambda case: case.text().map(mapper).reduce("sum").to_dict(),
        lambda case: totals(plain or mapper, case.lines()),
        near,
    )


def reduced(name: str, mapper: Mapper, reducer: Any, plain: Reducer | None = None, **options: Any) -> Row:
    each = plain or reducer
    return Row(
        name,
        lambda case: case.text().map(mapper).reduce(reducer, **options).to_dict(),
        lambda case: {key: each(key, values) for key, values in groups(mapper, case.lines()).items()},
        "sum" if isinstance(reducer, str) else "reduce",
    )


def builtin(name: str, plain: Callable[[Any], Any]) -> Row:
    return reduced(f"reduce-{name}", fn.by_user, name, lambda _, values: plain(values))


def light(name: str, mill: Callable[[Case], Any], plain: Callable[[Case], Any]) -> Row:
    return Row(name, mill, plain, "read_text", 3_000_000)


def some_users(folder: Path) -> Any:
    """Half of those who bought, and some who did not."""
    bought = sorted({fn.user_of(line) for _, line in lines(folder)})
    return nullcontext({user: len(user) for user in [*bought[::2], *(f"{user}x" for user in bought[::8])]})


def joined(how: Any) -> Row:
    def by_right(_: str, both: tuple[int | None, int | None]) -> fn.Yields:
        yield both[1], both[0] or 1

    def mill(case: Case) -> Any:
        both = case.text().map(fn.by_user).join(mm.from_pairs(case.given), how)
        return both.map(by_right).reduce("sum").to_dict()

    def pairs(case: Case) -> fn.Yields:
        users, seen = case.given, set()
        for user, cents in case.mapped(fn.by_user):
            if how == "outer":
                seen.add(user)
            if how != "inner" or user in users:
                yield user, (cents, users.get(user))
        if how == "outer":
            yield from ((user, (None, users[user])) for user in users.keys() - seen)

    return Row(f"join-{how}", mill, lambda case: totals(by_right, pairs(case)), "reduce", given=some_users)


def in_order(name: str, mapper: Mapper, descending: bool = False) -> Row:
    return Row(
        name,
        lambda case: case.text().map(mapper).sort(descending).collect(),
        lambda case: sorted(case.mapped(mapper), key=itemgetter(0), reverse=descending),
        "reduce" if name == "sort" else "sort",
    )


def extremes(pairs: "mm.Dataset[Any, int]") -> Any:
    return pairs.reduce("min").to_dict(), pairs.reduce("max").to_dict()


def plain_extremes(case: Case) -> Any:
    kept = groups(fn.by_country, case.lines())
    return tuple({key: pick(values) for key, values in kept.items()} for pick in (min, max))


def cents_by_file(case: Case) -> Any:
    sums: dict[str, int] = defaultdict(int)
    for path, line in case.lines():
        sums[path] += fn.cents_of(line)
    return sums


def weighted(position: int, line: str) -> fn.Yields:
    yield position % 100, len(line)


ROWS = [
    light(
        "map_values",
        lambda case: case.text().map_values(fn.cents_of).reduce("sum").to_dict(),
        cents_by_file,
    ),
    light(
        "key_by",
        lambda case: case.text().key_by(fn.cents_of).reduce("count").to_dict(),
        lambda case: Counter(fn.cents_of(line) for _, line in case.lines()),
    ),
    light(
        "filter",
        lambda case: case.text().filter(fn.is_round).collect(),
        lambda case: [pair for pair in case.lines() if fn.is_round(*pair)],
    ),
    light(
        "enumerate",
        lambda case: case.text().enumerate().map(weighted).reduce("sum").to_dict(),
        lambda case: totals(weighted, enumerate(line for _, line in case.lines())),
    ),
    light(
        "map_batches",
        lambda case: case.text().map_batches(fn.batch_by_country).reduce("sum").to_dict(),
        lambda case: totals(fn.by_country, case.lines()),
    ),
    Row(
        "union",
        lambda case: case.text().union(case.text()).map(fn.by_country).reduce("sum").to_dict(),
        lambda case: totals(fn.by_country, (pair for _ in range(2) for pair in case.lines())),
        "read_text",
    ),
    Row("cache", lambda case: extremes(case.text().map(fn.by_country).cache()), plain_extremes, "read_text"),
    summed("counters", fn.counting, "read_text", fn.by_country),
    summed("sum", fn.by_user),
    builtin("count", len),
    builtin("min", min),
    builtin("max", max),
    builtin("mean", statistics.fmean),
    summed("tuple-keys", fn.tuple_keys),
    summed("mixed-keys", fn.mixed_keys),
    summed("distinct-keys", fn.distinct_keys),
    reduced("reduce", fn.by_user, fn.add_up),
    reduced("reduce-yield", fn.by_user, fn.span, lambda key, values: next(fn.span(key, values))[1]),
    reduced("combine", fn.by_user, fn.add_up, combine=fn.add_up),
    reduced("partition_by", fn.tuple_keys, fn.add_up, partitions=8, partition_by=itemgetter(0)),
    reduced("sort_values", fn.by_user, fn.middle, lambda k, v: fn.middle(k, sorted(v)), sort_values=True),
    reduced(
        "sort_values-key",
        fn.by_user,
        fn.middle,
        lambda k, v: fn.middle(k, sorted(v, key=neg)),
        sort_values=neg,
    ),
    reduced("hot-key", fn.hot_key, fn.add_up),
    reduced("dict-values", fn.dict_values, lambda _, rows: sum(row["cents"] for row in rows)),
    reduced("object-values", fn.object_values, lambda _, rows: sum(row.cents for row in rows)),
    reduced("1mb-values", fn.megabyte_values, lambda _, big: sum(one.count(b"1") for one in big))._replace(
        records=600
    ),
    *map(joined, ["inner", "left", "outer"]),
    in_order("sort", fn.by_user),
    in_order("sort-descending", fn.by_user, descending=True),
]
