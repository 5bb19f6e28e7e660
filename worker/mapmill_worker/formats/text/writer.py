"""Lines of `key<TAB>value`, and lines of bytes as they are."""

from collections.abc import Iterable
from typing import BinaryIO

import pyarrow as pa

from mapmill_common.encoding.batch import Batch, Column
from mapmill_common.encoding.buffers import TEXT
from mapmill_common.schema.column_names import key_columns
from mapmill_common.schema.value_types import bad_column, classify
from mapmill_worker.formats.cells import by_key_width, cells, concatenate, lines, may_hold
from mapmill_worker.formats.writers import PartWriter

_NAMES = {ord("\t"): "a tab", ord("\n"): "a line end", ord("\r"): "a line end"}


class TextWriter(PartWriter):
    def write(self, batches: Iterable[Batch], out: BinaryIO) -> None:
        for batch in batches:
            fields = [] if self.format.omit_keys else [by_key_width(batch.keys, _key_cells)]
            fields.append(_checked(_cells(batch.values, "value"), "value", b"\n\r"))
            out.write(lines(fields, "\t"))


class RawLinesWriter(PartWriter):
    def write(self, batches: Iterable[Batch], out: BinaryIO) -> None:
        for batch in batches:
            out.write(raw_lines(batch))


def raw_lines(batch: Batch) -> memoryview:
    return lines([_cells(batch.values, "value")], "")


def _key_cells(keys: Column) -> pa.Array:
    fields = [_checked(_cells(part, name), name, b"\t\n\r") for name, part in key_columns(keys).items()]
    if len(fields) == 1:
        return fields[0]
    return concatenate(fields, "\t") if fields else pa.nulls(len(keys), TEXT)


def _cells(column: Column, name: str) -> pa.Array:
    """Bytes pass for text here: they are only ever joined and written."""
    column, kinds = classify(column, name)
    if bytes not in kinds:
        return cells(column, name)
    if kinds != {bytes}:
        others = cells([None if type(value) is bytes else value for value in column], name)
        pairs = zip(column, others.view(pa.large_binary()).to_pylist(), strict=True)
        column = [value if text is None else text for value, text in pairs]
    return (pa.array(column, pa.large_binary()) if isinstance(column, list) else column).view(TEXT)


def _checked(texts: pa.Array, name: str, forbidden: bytes) -> pa.Array:
    if may_hold(texts, forbidden):
        for cell in filter(None, texts.view(pa.large_binary()).to_pylist()):
            for character in forbidden:
                if character in cell:
                    raise bad_column(
                        name,
                        f"holds {_NAMES[character]} in {cell[:100].decode(errors='replace')!r}, "
                        "which would break its line of text; replace it, or use write_jsonl or write_csv",
                    )
    return texts
