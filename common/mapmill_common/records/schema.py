"""The columns that all parts of one output share."""

import json
from collections.abc import Iterable
from enum import Enum, auto

from mapmill_common.errors import OutputError
from mapmill_common.records.batch import Batch, Column
from mapmill_common.records.fields import check_no_clash, key_columns, value_columns
from mapmill_common.records.kinds import check_width
from mapmill_common.records.shapes import Shape, merge_fields, shape_of


class Depth(Enum):
    """How much a format must know about a column before it can write it."""

    NAME = auto()
    KIND = auto()
    NESTED_KINDS = auto()


class Schema:
    """Each task describes its pairs with `add` and `summary`; a writer starts from all the summaries."""

    def __init__(self, omit_keys: bool, depth: Depth, summaries: Iterable[bytes] = ()) -> None:
        self.omit_keys = omit_keys
        self._depth = depth
        self._keys: dict[str, Shape] = {}
        self._values: dict[str, Shape] = {}
        for summary in filter(None, summaries):
            keys, values = (
                {name: Shape.from_json(shape) for name, shape in side.items()} for side in json.loads(summary)
            )
            self._merge(keys, values)

    @property
    def shapes(self) -> dict[str, Shape]:
        """By column: the key's first, and otherwise in the order first seen."""
        return self._keys | self._values

    def add(self, batch: Batch) -> None:
        if len(batch):
            self._merge(*(self._describe(side) for side in self._spread(batch)))

    def summary(self) -> bytes:
        sides = [
            {name: shape.to_json() for name, shape in side.items()} for side in (self._keys, self._values)
        ]
        return json.dumps(sides, separators=(",", ":")).encode()

    def columns(self, batch: Batch) -> dict[str, Column]:
        """Every column of the schema for a batch that was described, and is not empty."""
        keys, values = self._spread(batch)
        present = keys | values
        if unknown := present.keys() - self.shapes.keys():
            raise OutputError(f"column {min(unknown)!r} is missing from the output's schema")
        if not self.shapes:
            raise OutputError(
                "there is no column to write, since every value is an empty dict; pass keys=True"
            )
        return {name: present[name] if name in present else [None] * len(batch) for name in self.shapes}

    def _spread(self, batch: Batch) -> tuple[dict[str, Column], dict[str, Column]]:
        return {} if self.omit_keys else key_columns(batch.keys), self._value_columns(batch.values)

    def _value_columns(self, values: Column) -> dict[str, Column]:
        return value_columns(values)

    def _describe(self, columns: dict[str, Column]) -> dict[str, Shape]:
        if self._depth is Depth.NAME:
            return {name: Shape() for name in columns}
        nested = self._depth is Depth.NESTED_KINDS
        return {name: shape_of(column, name, nested) for name, column in columns.items()}

    def _merge(self, keys: dict[str, Shape], values: dict[str, Shape]) -> None:
        merge_fields(self._keys, keys)
        merge_fields(self._values, values)
        check_width(len(self._values), "value")
        check_no_clash(self._keys, self._values)
