"""CSV with commas, LF and a header, quoted wherever `read_csv` could take a cell for something else."""

from collections import Counter
from collections.abc import Iterable
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from mapmill_common.encoding.batch import Batch, Column
from mapmill_common.encoding.buffers import TEXT
from mapmill_common.encoding.columns import to_python
from mapmill_common.schema.column_names import has_nulls, value_columns
from mapmill_common.schema.output_schema import Depth, Schema
from mapmill_common.schema.value_types import classify, positions_of
from mapmill_worker.formats.cells import cells, concatenate, constant, lines, may_hold
from mapmill_worker.formats.writers import PartWriter

FORMULA_WARNING = (
    "{count} CSV cell(s) that a spreadsheet would run got an apostrophe in front; raw=True leaves it out"
)
_FORMULA = r"(?s)^\s*(=.|[+-].|@.*[(|])"
_HARMLESS = r"^\s*([+-](\d[\d,]*\.?\d*|\.\d+)([eE][+-]?\d+)?%?|[-+=]+)\s*$"
# Semicolons and tabs would mislead the search for the delimiter, and a leading byte order mark is dropped.
_NEEDS_QUOTES = '[",;\t\r\n]|^\ufeff'
_QUOTE_HINTS = b'",;\t\r\n\xef'
_POSITION = "\0"
"""Starts the name of a column that stands for a position in a list."""


class CsvSchema(Schema):
    """Where keys are left out, a list is a row: that is what `read_csv(header=False)` gave."""

    def _value_columns(self, values: Column, aligned: bool) -> dict[str, Column]:
        values, kinds = classify(values, "value")
        if not self.omit_keys or list not in kinds:
            return value_columns(values, aligned)
        rows = to_python(values)
        if kinds == {list} and not has_nulls(rows):
            return _by_position(positions_of(rows, "value", aligned))
        return value_columns([_by_position(row) if type(row) is list else row for row in rows], aligned)


def _by_position(items: list[Column]) -> dict[str, Column]:
    return {f"{_POSITION}{at}": item for at, item in enumerate(items)}


class CsvWriter(PartWriter):
    def schema(self) -> CsvSchema:
        return CsvSchema(self.format.omit_keys, Depth.NAME, self.summaries)

    def write(self, batches: Iterable[Batch], out: BinaryIO) -> None:
        guard = None if self.format.raw else self.warnings
        schema = self.schema()
        has_header = not all(name.startswith(_POSITION) for name in schema.shapes)
        # Under a header with commas and no pipes, a pipe is never taken for the delimiter.
        quote_pipes = not has_header or len(schema.shapes) == 1
        if has_header:
            # Quotes tell a blank name from a blank line, and from the padding of a title.
            header = [
                _field([_shown(name)], name, guard, True) if name.strip() else cells([f'"{name}"'], name)
                for name in schema.shapes
            ]
            out.write(lines(header, ","))
        for piece in schema.pieces(batches):
            fields = dict.fromkeys(schema.shapes, pa.nulls(len(piece), TEXT))
            for name, column in schema.present_columns(piece).items():
                fields[name] = _field(column, _shown(name), guard, quote_pipes)
            out.write(_rows(list(fields.values())))


def _shown(name: str) -> str:
    return f"value_{name[1:]}" if name.startswith(_POSITION) else name


def _rows(fields: list[pa.Array]) -> memoryview:
    if all(field.null_count or not pc.min(pc.binary_length(field)).as_py() for field in fields):
        # An empty line, or one of nothing but commas, would be passed over when it is read.
        fields[0] = pc.if_else(pc.equal(concatenate(fields), constant("")), constant('""'), fields[0])
    if len(fields) == 1 and may_hold(fields[0], b" "):
        fields[0] = _quoted(fields[0], "^ +$")
    return lines(fields, ",")


def _field(column: Column, name: str, warnings: Counter[str] | None, quote_pipes: bool) -> pa.Array:
    column, kinds = classify(column, name)
    text = cells(column, name)
    if kinds <= {int, float, bool}:
        return text
    if warnings is not None and str in kinds and may_hold(text, b"=+-@"):
        runs = pc.match_substring_regex(text, _FORMULA)
        if runs.true_count:
            runs = pc.and_not(runs, pc.match_substring_regex(text, _HARMLESS))
            if kinds != {str}:
                runs = pc.and_(runs, pa.array([type(value) is str for value in column], pa.bool_()))
        if runs.true_count:
            warnings[FORMULA_WARNING] += runs.true_count
            text = pc.if_else(runs, concatenate(["'", text]), text)
    if quote_pipes and may_hold(text, b"|"):
        return _quoted(text, f"[|]|{_NEEDS_QUOTES}")
    return _quoted(text, _NEEDS_QUOTES) if may_hold(text, _QUOTE_HINTS) else text


def _quoted(text: pa.Array, pattern: str) -> pa.Array:
    """The cells, with quotes around each that matches the pattern."""
    chosen = pc.match_substring_regex(text, pattern)
    if not chosen.true_count:
        return text
    escaped = pc.replace_substring(text, '"', '""') if may_hold(text, b'"') else text
    return pc.if_else(chosen, concatenate(['"', escaped, '"']), text)
