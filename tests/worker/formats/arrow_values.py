"""Random Arrow columns of every type that Parquet holds, with the values at each type's ends."""

from decimal import Decimal

import numpy as np
import pyarrow as pa

ZONES = [None, "UTC", "America/St_Johns", "+05:45"]
UNITS = ["s", "ms", "us", "ns"]
TEXTS = ["", "a", "007", 'é"\\,\n', "\0", "\U0001f600", "long " * 10]
FIRST_SECOND, LAST_SECOND = -62_135_596_800, 253_402_300_799
"""The first second of the year 1 and the last of 9999, which are Python's limits."""


def column(dice, rows, extreme, depth=0):
    """A column of a random type. With `extreme`, it may hold values that Python cannot."""
    makers = [_number, _decimal, _text, _time, _time, _other]
    if depth < 3:
        makers += [_struct, _list, _list, _map] if depth else [_struct, _list, _list, _map] * 2
    array = dice.choice(makers)(dice, rows, extreme, depth)
    if dice.random() < 0.5:
        return array
    try:
        return array.take(pa.array([None if dice.random() < 0.3 else row for row in range(rows)], pa.int32()))
    except pa.ArrowNotImplementedError:  # Arrow has no `take` for view types.
        return array


def _number(dice, rows, *_):
    dtype = np.dtype(dice.choice(["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]))
    if dtype.kind == "f":
        info = np.finfo(dtype)
        choices = [0.1, -0.0, info.max, info.min, info.smallest_subnormal, np.inf, np.nan]
    else:
        choices = [0, 7, np.iinfo(dtype).min, np.iinfo(dtype).max]
    return pa.array(np.array(dice.choices(choices, k=rows), dtype))


def _decimal(dice, rows, *_):
    make, most = dice.choice(
        [(pa.decimal32, 9), (pa.decimal64, 18), (pa.decimal128, 38), (pa.decimal256, 76)]
    )
    precision = dice.choice([1, most // 2, most])
    scale = dice.choice([0, precision // 2, precision])
    digits = dice.choices(["0", "1", "9" * precision, "-" + "9" * precision], k=rows)
    return pa.array([Decimal(f"{number}e-{scale}") for number in digits], make(precision, scale))


def _text(dice, rows, extreme, _):
    kinds = [
        pa.string(),
        pa.large_string(),
        pa.string_view(),
        pa.binary(),
        pa.large_binary(),
        pa.binary_view(),
    ]
    kind, texts = dice.choice(kinds), dice.choices(TEXTS, k=rows)
    if dice.random() < 0.3:
        index = dice.choice([pa.int8(), pa.uint16(), pa.int32(), pa.int64()])
        return pa.array(texts, pa.dictionary(index, dice.choice([pa.string(), pa.binary()])))
    return pa.array(texts, kind)


def _time(dice, rows, extreme, _):
    unit = dice.choice(UNITS)
    second = 1000 ** UNITS.index(unit)
    fine = [1, second - 1] if extreme or unit != "ns" else [1000]
    # Parquet keeps seconds as milliseconds.
    most = (2**63 - 1) // (1000 if unit == "s" else 1)
    ends = [(FIRST_SECOND + 86_400) * second, (LAST_SECOND - 86_400) * second] if unit != "ns" else []
    ticks = [0, -5 * second, *fine, -fine[0], *ends, *([most, -most] if extreme else [])]
    match dice.choice(["moment", "moment", "duration", "time", "day"]):
        case "moment":
            kind = pa.timestamp(unit, dice.choice(ZONES))
        case "duration":
            kind = pa.duration(unit)
        case "time":
            kind, ticks = (pa.time32 if second < 10**6 else pa.time64)(unit), [0, 86_399 * second, *fine]
        case _:
            days = [0, -1, FIRST_SECOND // 86_400, LAST_SECOND // 86_400, *([2**31 - 1] if extreme else [])]
            is_long = dice.random() < 0.5
            kind, ticks = (
                (pa.date64(), [day * 86_400_000 for day in days]) if is_long else (pa.date32(), days)
            )
    return pa.array(dice.choices(ticks, k=rows), pa.int32() if kind.bit_width == 32 else pa.int64()).view(
        kind
    )


def _other(dice, rows, *_):
    kind, choices = dice.choice(
        [
            (pa.null(), [None]),
            (pa.bool_(), [True, False]),
            (pa.binary(3), [b"\0\0\0", b"\xffab"]),
            (pa.uuid(), [bytes(16), bytes(range(16))]),
            (pa.json_(), ["null", '{"a": 1}']),
            (pa.json_(pa.string_view()), ["[]"]),
            (pa.bool8(), [0, 1, -1]),
            (pa.fixed_shape_tensor(pa.float32(), [1, 2]), [[0.5, 2]]),
            (pa.opaque(pa.binary(), "point", "elsewhere"), [b"xy"]),
        ]
    )
    values = dice.choices(choices, k=rows)
    if isinstance(kind, pa.BaseExtensionType):
        return pa.ExtensionArray.from_storage(kind, pa.array(values, kind.storage_type))
    return pa.array(values, kind)


def _struct(dice, rows, extreme, depth):
    names = dice.sample(["a", "b.c", "0", "", "pickle", "list"], dice.randint(1, 3))
    return pa.StructArray.from_arrays([column(dice, rows, extreme, depth + 1) for _ in names], names)


def _offsets(dice, rows):
    return np.cumsum([0, *dice.choices([0, 1, 3], k=rows)]).tolist()


def _list(dice, rows, extreme, depth):
    cls = dice.choice([pa.ListArray, pa.LargeListArray, pa.ListViewArray, pa.LargeListViewArray, None])
    if cls is None:
        return pa.FixedSizeListArray.from_arrays(column(dice, 2 * rows, extreme, depth + 1), 2)
    offsets = _offsets(dice, rows)
    items = column(dice, offsets[-1], extreme, depth + 1)
    if cls in (pa.ListArray, pa.LargeListArray):
        return cls.from_arrays(offsets, items)
    return cls.from_arrays(offsets[:-1], np.diff(offsets).tolist(), items)


def _map(dice, rows, extreme, depth):
    offsets = _offsets(dice, rows)
    keys = dice.choice([_number, _text, _time])(dice, offsets[-1], extreme, depth)
    return pa.MapArray.from_arrays(offsets, keys, column(dice, offsets[-1], extreme, depth + 1))
