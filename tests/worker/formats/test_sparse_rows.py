"""Rows that each have a few of many fields are written a bounded number of cells at a time."""

import pytest

from mapmill_common.encoding.batch import Batch
from mapmill_common.encoding.columns import encode
from mapmill_common.schema import sparse_rows
from mapmill_common.schema.arrow_tables import record_batches
from mapmill_common.schema.output_schema import Depth, Schema
from mapmill_worker.formats.cells import lines
from mapmill_worker.formats.csv.writer import CsvSchema
from tests.worker.formats.files import PARQUET, csv_format, read, with_peak_bytes, write_values

WIDTH = 100
SHAPES = {
    "fields": lambda n, width: {f"c{n % width}": n},
    "nested": lambda n, width: {"a": {f"c{n % width}": n}},
    "items": lambda n, width: [{f"c{n % width}": n}] * (10 if n > 280 else 1),
}


@pytest.mark.parametrize(
    ("schema", "make"),
    [
        *[(Schema(True, Depth.NESTED_KINDS), SHAPES[shape]) for shape in SHAPES],
        (CsvSchema(True, Depth.NAME), lambda n, width: [n] * (1 if n else width)),
    ],
)
def test_describing_takes_no_room_for_absent_fields(schema, make):
    batch = Batch([None] * 2000, [make(n, 500) for n in range(2000)])
    _, peak = with_peak_bytes(lambda: schema.add(batch))
    assert peak < 8 * 500 * len(batch) / 4


@pytest.mark.parametrize("form", [list, encode])
@pytest.mark.parametrize("shape", SHAPES)
def test_parquet_is_built_in_pieces_that_leave_no_trace(shape, form, monkeypatch):
    values = [SHAPES[shape](n, WIDTH) for n in range(300)]
    whole = write_values(values, "PARQUET")
    monkeypatch.setattr(sparse_rows, "PIECE_CELLS", 50 * WIDTH)
    sizes = []
    monkeypatch.setattr(
        "mapmill_worker.formats.parquet.writer.record_batches",
        lambda *given: (sizes.append(batch.nbytes) or batch for batch in record_batches(*given)),
    )
    assert write_values(values, "PARQUET", form=form) == whole
    assert max(sizes) < 10 * sparse_rows.PIECE_CELLS < sum(sizes) / 4
    if shape == "fields":
        assert read(whole, PARQUET) == [{f"c{n}": None for n in range(WIDTH)} | row for row in values]


def test_csv_is_joined_in_pieces(monkeypatch):
    values = [SHAPES["fields"](n, WIDTH) for n in range(300)]
    monkeypatch.setattr(sparse_rows, "PIECE_CELLS", 50 * WIDTH)
    rows = []
    monkeypatch.setattr(
        "mapmill_worker.formats.csv.writer.lines",
        lambda fields, mark: rows.append(len(fields[0])) or lines(fields, mark),
    )
    found = read(write_values(values, "CSV"), csv_format())
    assert max(rows) <= 50
    assert [{name: int(cell) for name, cell in row.items() if cell} for row in found] == values
