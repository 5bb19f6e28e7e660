"""The columns that all parts of one output share."""

import json
from collections.abc import Iterable, Iterator
from enum import Enum, auto

from mapmill_common.encoding.batch import Batch, Column
from mapmill_common.errors import OutputError
from mapmill_common.schema.column_names import check_no_clash, key_columns, value_columns
from mapmill_common.schema.infer import Shape, merge_fields, shape_of
from mapmill_common.schema.sparse_rows import in_pieces
from mapmill_common.schema.value_types import check_width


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
        """Each column's shape: the key's columns first, and otherwise in the order first seen."""
        return self._keys | self._values

    def add(self, batch: Batch) -> None:
        if len(batch):
            self._merge(*(self._describe(side) for side in self._spread(batch, aligned=False)))

    def summary(self) -> bytes:
        sides = [
            {name: shape.to_json() for name, shape in side.items()} for side in (self._keys, self._values)
        ]
        return json.dumps(sides, separators=(",", ":")).encode()

    def pieces(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        """The batches, cut to a bounded number of cells, since a field that a row lacks takes room too."""
        return in_pieces(batches, Shape(fields=self.shapes))

    def columns(self, batch: Batch) -> dict[str, Column]:
        """Every column of the schema, for a batch that `pieces` gave."""
        return dict.fromkeys(self.shapes, [None] * len(batch)) | self.present_columns(batch)

    def present_columns(self, batch: Batch) -> dict[str, Column]:
        """Only the columns that some row of the batch has."""
        keys, values = self._spread(batch, aligned=True)
        present, shapes = keys | values, self.shapes
        if unknown := present.keys() - shapes.keys():
            raise OutputError(f"column {min(unknown)!r} is missing from the output's schema")
        if not shapes:
            raise OutputError(
                "there is no column to write, since every value is an empty dict; pass keys=True"
            )
        return present

    def _spread(self, batch: Batch, aligned: bool) -> tuple[dict[str, Column], dict[str, Column]]:
        keys = {} if self.omit_keys else key_columns(batch.keys, aligned)
        return keys, self._value_columns(batch.values, aligned)

    def _value_columns(self, values: Column, aligned: bool) -> dict[str, Column]:
        return value_columns(values, aligned)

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
