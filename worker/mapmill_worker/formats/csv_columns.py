"""Which columns of a CSV file are kept, under what names and as what types."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from mapmill_common.records import buffers
from mapmill_common.records.batch import Column
from mapmill_common.records.columns import encode, to_python
from mapmill_common.scalars import PARSERS
from mapmill_worker.formats.csv_rows import Row
from mapmill_worker.formats.source import Source

_SKIP_ADVICE = "pass skip_rows= if lines stand above the header, or header=False if there is none"


class CsvColumns:
    def __init__(self, source: Source, first: Row) -> None:
        csv = source.format.csv
        self.width = len(first.fields)
        self._named = not csv.no_header
        names = first.fields if self._named else list(map(str, range(self.width)))
        # Spreadsheets leave empty columns on the right. An empty name that is meant stands in quotes.
        meant = "" in csv.columns or first.text.rstrip("\r\n")[-1:] == csv.quote
        while len(names) > 1 and not names[-1] and not meant:
            names = names[:-1]
        self.padding = range(0) if csv.columns else range(len(names), self.width)
        """The positions that are left out unasked, and so must be empty."""
        name, count = Counter(names).most_common(1)[0]
        if count > 1:
            problem = f"the name {name!r} stands {count} times in" if name else f"{count} names are empty in"
            raise source.error(f"{problem} the header; {_SKIP_ADVICE}", first.line)
        positions = {name: at for at, name in enumerate(names)}
        for name in [*csv.columns, *sorted(csv.types)]:
            if name not in positions:
                known = ", ".join(map(repr, names[:50]))
                raise source.error(f"there is no column {name!r}; the columns are {known}", first.line)
        self.names: list[str] = list(csv.columns) or names
        self.positions = [positions[name] for name in self.names]
        self.types = [csv.types.get(name) for name in self.names]
        """For each kept column, the name of its type. None leaves it as it is."""

    def records(self, columns: list[Column]) -> Column:
        """Dicts or lists, from the kept columns."""
        if self._named:
            return pa.StructArray.from_arrays([encode(column) for column in columns], self.names)
        if any(self.types):
            return list(map(list, zip(*map(to_python, columns), strict=True)))
        rows, width = len(columns[0]), len(columns)
        by_row = np.arange(rows * width).reshape(width, rows).T.ravel()
        items = pa.concat_arrays([encode(column) for column in columns]).take(buffers.from_numpy(by_row))
        return pa.LargeListArray.from_arrays(buffers.from_numpy(np.arange(rows + 1) * width), items)


def converter(type_name: str) -> Callable[[str], Any]:
    """It raises a ValueError or an ArithmeticError."""
    if type_name == "str":
        return lambda text: text or None
    parse = PARSERS[type_name]
    return lambda text: parse(bare) if (bare := text.strip()) else None
