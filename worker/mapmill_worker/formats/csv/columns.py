"""Which columns of a CSV file are kept, under what names and as what types."""

from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa

from mapmill_common.encoding import buffers
from mapmill_common.encoding.batch import Column, Repeated
from mapmill_common.encoding.columns import encode, to_python
from mapmill_worker.formats.csv.field_types import conversion_problem, converter
from mapmill_worker.formats.csv.row_parser import Row
from mapmill_worker.formats.file_range import FileSource
from mapmill_worker.formats.folder_columns import folder_columns

_SKIP_ADVICE = "pass skip_rows= if lines stand above the header, or header=False if there is none"


class CsvColumns:
    def __init__(self, source: FileSource, first: Row) -> None:
        csv = source.format.csv
        self.width = len(first.fields)
        self._named = not csv.no_header
        names = first.fields if self._named else list(map(str, range(self.width)))
        # Spreadsheets leave empty columns on the right. An empty name that is meant stands in quotes.
        meant = "" in csv.columns or first.text.rstrip("\r\n")[-1:] == csv.quote
        while len(names) > 1 and not names[-1] and not meant:
            names = names[:-1]
        self.padding = range(0) if csv.columns else range(len(names), self.width)
        """The positions of the unnamed columns on the right. They are dropped, and so must be empty."""
        name, count = Counter(names).most_common(1)[0]
        if count > 1:
            problem = f"the name {name!r} stands {count} times in" if name else f"{count} names are empty in"
            raise source.error(f"{problem} the header; {_SKIP_ADVICE}", first.line)
        positions = {name: at for at, name in enumerate(names)}
        folders = folder_columns(source.name) if self._named else {}
        known = [*names, *(name for name in folders if name not in positions)]
        for name in [*csv.columns, *sorted(csv.types)]:
            if name not in positions and name not in folders:
                shown = ", ".join(map(repr, known[:50]))
                if any(other.strip().casefold() == name.strip().casefold() for other in known):
                    shown += "; spaces and letter case count"
                raise source.error(f"there is no column {name!r}; the columns are {shown}", first.line)
        self._wanted: list[str] = list(csv.columns) or known
        self._constants = {
            name: _folder_value(source, name, folders[name]) for name in self._wanted if name not in positions
        }
        self.names = [name for name in self._wanted if name in positions]
        """The kept columns that come from the file, and not from its folders."""
        self.types = [csv.types.get(name) for name in self.names] or [None]
        """For each kept column, the name of its type. None leaves the text as it is."""
        self.names = self.names or names[:1]  # It takes one column to count the rows.
        self.positions = [positions[name] for name in self.names]

    def records(self, columns: list[Column]) -> Column:
        """Dicts or lists, from the kept columns."""
        rows, width = len(columns[0]), len(columns)
        if self._constants:
            own = iter(columns)
            columns = [
                Repeated([self._constants[name]] * rows) if name in self._constants else next(own)
                for name in self._wanted
            ]
        if self._named:
            return pa.StructArray.from_arrays([encode(column) for column in columns], self._wanted)
        if any(self.types):
            return list(map(list, zip(*map(to_python, columns), strict=True)))
        by_row = np.arange(rows * width).reshape(width, rows).T.ravel()
        items = pa.concat_arrays([encode(column) for column in columns]).take(buffers.from_numpy(by_row))
        return pa.LargeListArray.from_arrays(buffers.from_numpy(np.arange(rows + 1) * width), items)


def _folder_value(source: FileSource, name: str, text: str | None) -> Any:
    type_name = source.format.csv.types.get(name)
    if text is None or not type_name:
        return text
    try:
        return converter(type_name)(text)
    except (ValueError, ArithmeticError) as error:
        raise source.error(f"the folder's {conversion_problem(name, text, type_name, error)}") from None
