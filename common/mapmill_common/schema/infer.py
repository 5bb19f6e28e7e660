"""What a column's values have in common, and the narrowest Arrow type that holds them all exactly."""

from dataclasses import dataclass, field
from datetime import datetime, time, timedelta
from decimal import Decimal
from functools import partial
from typing import Any

import pyarrow as pa

from mapmill_common.encoding.batch import Column
from mapmill_common.encoding.columns import to_python, tuple_column
from mapmill_common.encoding.nanoseconds import counts_nanoseconds, nanoseconds_of
from mapmill_common.schema.value_types import (
    bad_column,
    check_width,
    classify,
    fields_of,
    items_of,
    positions_of,
)

NESTED = frozenset({"list", "tuple", "dict"})
INT64_DIGITS = 19
_DEEPEST = 30
_LONGEST_TUPLE = 100
"""A longer tuple is taken for a list, and not for a row with that many fields."""
_SCALARS = {
    "bool": pa.bool_(),
    "int": pa.int64(),
    "float": pa.float64(),
    "date": pa.date32(),
    "UUID": pa.uuid(),
}


@dataclass(slots=True)
class Shape:
    kinds: set[str] = field(default_factory=set)
    """Names of Python types, plus "zoned datetime", and "big int" for an integer past 64 bits."""
    digits: int = 0
    """The most digits before the point, in decimals and big integers."""
    scale: int = 0
    """The most digits after the point, in decimals."""
    nanoseconds: bool = False
    fields: dict[str, "Shape"] = field(default_factory=dict)
    positions: list["Shape"] = field(default_factory=list)
    """The shape at each position of the tuples, while they all have one length."""
    items: "Shape | None" = None

    def merge(self, other: "Shape") -> None:
        """Widen this shape to hold the values of `other`, which must not be used again."""
        if "tuple" in self.kinds & other.kinds and len(self.positions) == len(other.positions):
            for mine, theirs in zip(self.positions, other.positions, strict=True):
                mine.merge(theirs)
        elif self.kinds & {"tuple", "list"} and other.kinds & {"tuple", "list"}:
            self._tuples_to_lists()
            other._tuples_to_lists()
        else:
            self.positions = self.positions or other.positions
        self.kinds |= other.kinds
        self.digits = max(self.digits, other.digits)
        self.scale = max(self.scale, other.scale)
        self.nanoseconds |= other.nanoseconds
        merge_fields(self.fields, other.fields)
        if self.items and other.items:
            self.items.merge(other.items)
        self.items = self.items or other.items

    def _tuples_to_lists(self) -> None:
        self.kinds = self.kinds - {"tuple"} | {"list"}
        self.items = self.items or Shape()
        for position in self.positions:
            self.items.merge(position)
        self.positions = []

    def width(self) -> int:
        """How many cells a value takes in a table, if each of its lists has one item."""
        parts = [*self.fields.values(), *self.positions, *filter(None, [self.items])]
        return 1 + sum(part.width() for part in parts)

    def to_json(self) -> list[Any]:
        return [
            sorted(self.kinds),
            self.digits,
            self.scale,
            self.nanoseconds,
            {name: shape.to_json() for name, shape in self.fields.items()},
            [shape.to_json() for shape in self.positions],
            self.items and self.items.to_json(),
        ]

    @classmethod
    def from_json(cls, data: list[Any]) -> "Shape":
        kinds, digits, scale, nanoseconds, fields, positions, items = data
        return cls(
            set(kinds),
            digits,
            scale,
            nanoseconds,
            {name: cls.from_json(shape) for name, shape in fields.items()},
            [cls.from_json(shape) for shape in positions],
            items and cls.from_json(items),
        )


def merge_fields(known: dict[str, Shape], new: dict[str, Shape]) -> None:
    for name, shape in new.items():
        if known.setdefault(name, shape) is not shape:
            known[name].merge(shape)


def shape_of(column: Column, name: str, nested: bool = True, depth: int = 0) -> Shape:
    """Without `nested`, the contents of dicts, lists and tuples are ignored."""
    if depth > _DEEPEST:
        raise bad_column(
            name, f"is nested more than {_DEEPEST} deep, or holds itself; write JSON lines instead"
        )
    inner = partial(shape_of, depth=depth + 1)
    column, kinds = classify(column, name)
    shape = Shape({kind.__name__ for kind in kinds})
    if int in kinds and isinstance(column, list):
        integers = [value for value in column if type(value) is int]
        low, high = min(integers), max(integers)
        if low < -(2**63) or high >= 2**63:
            shape.kinds.add("big int")
            shape.digits = Decimal(max(high, -low)).adjusted() + 1
    if Decimal in kinds:
        finite = [value for value in column if type(value) is Decimal and value.is_finite()]
        shape.digits = max(shape.digits, max(map(Decimal.adjusted, finite), default=0) + 1)
        shape.scale = max(0, -min((int(value.as_tuple().exponent) for value in finite), default=0))
    if datetime in kinds:
        _note_zones(shape, column)
    if kinds & {datetime, time, timedelta}:
        shape.nanoseconds = _has_nanoseconds(column)
    if nested and kinds == {dict}:
        parts = fields_of(column, name, aligned=False)
        shape.fields = {field: inner(part, f"{name}.{field}") for field, part in parts.items()}
    elif nested and kinds == {tuple} and _is_row(column):
        shape.positions = [inner(part, f"{name}[{at}]") for at, part in enumerate(positions_of(column, name))]
    elif nested and kinds and kinds <= {list, tuple}:
        shape.kinds = {"list"}
        shape.items = inner(items_of(to_python(column, name) if tuple in kinds else column), f"{name}[]")
    return shape


def _is_row(tuples: Column) -> bool:
    if isinstance(tuples, list):
        lengths = {len(row) for row in tuples if row is not None}
    else:
        lengths = {tuples.type.num_fields}
    return len(lengths) == 1 and 0 < min(lengths) <= _LONGEST_TUPLE


def _note_zones(shape: Shape, column: Column) -> None:
    if isinstance(column, list):
        moments = [value for value in column if isinstance(value, datetime)]
        zoned = {moment.utcoffset() is not None for moment in moments}
    else:
        zoned = {column.type.tz is not None}
    shape.kinds -= {"datetime"}
    shape.kinds |= {"zoned datetime" if has_zone else "datetime" for has_zone in zoned}


def _has_nanoseconds(column: Column) -> bool:
    if isinstance(column, list):  # `classify` keeps a pandas class only for a value with nanoseconds.
        subclasses = set(map(type, column)) - {datetime, timedelta}
        return any(issubclass(cls, datetime | timedelta) for cls in subclasses)
    return counts_nanoseconds(column.type) and bool(nanoseconds_of(column).any())


def common_kind(shape: Shape, name: str) -> str | None:
    """The one kind that can stand for all of the column's values. None where they are all None."""
    kinds = shape.kinds
    if len(kinds) <= 1:
        return next(iter(kinds), None)
    if kinds <= {"int", "big int", "Decimal"}:
        return "Decimal"
    if kinds <= {"int", "big int", "float"}:
        return "float"
    found = " and ".join(sorted(kinds - {"big int"}))
    raise bad_column(
        name, f"mixes {found} values, but a typed column holds one kind; convert them to one type"
    )


def arrow_type(shape: Shape, name: str, large: bool) -> pa.DataType:
    """`large` chooses the 64-bit offsets that the engine's own columns have."""
    unit = "ns" if shape.nanoseconds else "us"
    match kind := common_kind(shape, name):
        case None:
            return pa.null()
        case "str":
            return pa.large_string() if large else pa.string()
        case "bytes":
            return pa.large_binary() if large else pa.binary()
        case "datetime" | "zoned datetime":
            return pa.timestamp(unit, "UTC" if kind != "datetime" else None)
        case "time":
            return pa.time64(unit)
        case "timedelta":
            return pa.duration(unit)
        case "Decimal":
            return _decimal_type(shape, name)
        case "dict":
            check_width(len(shape.fields), name)
            fields = shape.fields.items()
            return pa.struct([(field, arrow_type(part, f"{name}.{field}", large)) for field, part in fields])
        case "tuple":
            parts = [arrow_type(part, f"{name}[{at}]", large) for at, part in enumerate(shape.positions)]
            return tuple_column([pa.nulls(0, part) for part in parts]).type
        case "list":
            return pa.list_(arrow_type(shape.items or Shape(), f"{name}[]", large))
        case _:
            return _SCALARS[kind]


def _decimal_type(shape: Shape, name: str) -> pa.DataType:
    precision = max(shape.digits, INT64_DIGITS if "int" in shape.kinds else 0) + shape.scale
    if precision > 76:
        raise bad_column(name, f"needs {precision} digits, but a decimal column holds 76; write it as text")
    return pa.decimal128(38, shape.scale) if precision <= 38 else pa.decimal256(76, shape.scale)
