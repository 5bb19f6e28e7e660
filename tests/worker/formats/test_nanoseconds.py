"""Times that are finer than Python's reach every file format whole."""

import io

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mapmill_common.encoding.batch import Batch
from tests.worker.formats.files import write_batches

TIMES = {
    "duration": (pa.duration("ns"), {1: "PT0.000000001S", -1_500_000_001: "-PT1.500000001S", 10**9: "PT1S"}),
    "time": (pa.time64("ns"), {86_400 * 10**9 - 1: "23:59:59.999999999", 1000: "00:00:00.000001"}),
    "timestamp": (
        pa.timestamp("ns"),
        {-1: "1969-12-31T23:59:59.999999999", 1 - 2**63: "1677-09-21T00:12:43.145224193"},
    ),
    "zoned timestamp": (
        pa.timestamp("ns", "UTC"),
        {1_000_000_001: "1970-01-01T00:00:01.000000001+00:00", 2 * 10**9: "1970-01-01T00:00:02+00:00"},
    ),
}
each_type = pytest.mark.parametrize(("kind", "texts"), TIMES.values(), ids=TIMES)


def written(values, kind):
    return write_batches([Batch([None] * len(values), values)], kind, omit_keys=True)


@each_type
def test_text_has_every_digit(kind, texts):
    times = pa.array([5, *texts, None], kind)[1:]
    assert written(times, "TEXT").decode().split("\n") == [*texts.values(), "", ""]
    assert written(times, "CSV").decode().split() == ["value", *texts.values(), '""']
    assert written(times, "JSONL").decode().split() == [*(f'"{text}"' for text in texts.values()), "null"]


@each_type
def test_parquet_has_the_same_values(kind, texts):
    times = pa.array([*texts, None], kind)
    assert pq.read_table(io.BytesIO(written(times, "PARQUET")))["value"].chunk(0) == times


@each_type
def test_inside_lists_structs_and_maps_too(kind, texts):
    ticks, text = next(iter(texts.items()))
    nested = pa.map_(pa.string(), pa.list_(pa.struct({"at": kind}), 2))
    values = pa.array([[("a", [{"at": ticks}, None])], None], nested)
    expected = f'[["a",[{{"at":"{text}"}},null]]]'
    assert written(values, "JSONL").decode().split() == [expected, "null"]
    assert written(values, "TEXT").decode().split() == [expected]
    stored = pq.read_table(io.BytesIO(written(values, "PARQUET")))["value"].chunk(0)
    assert stored.flatten().field("1").flatten().flatten()[0] == pa.array([ticks, None], kind)
