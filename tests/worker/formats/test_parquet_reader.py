import gzip
import io

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mapmill_common.errors import InputError
from mapmill_common.proto.formats_pb2 import FileFormat, ParquetFormat
from mapmill_common.proto.task_pb2 import FileRange
from mapmill_common.records.batch import BATCH_BYTES
from mapmill_common.records.columns import encode
from mapmill_worker.formats.readers import range_reader
from tests.worker.formats.files import PARQUET, read, write_values


def parquet(columns, **options):
    out = io.BytesIO()
    pq.write_table(pa.table(columns), out, **options)
    return out.getvalue()


def selecting(*columns):
    return FileFormat(parquet=ParquetFormat(columns=columns))


def test_row_groups_are_read_in_order_and_categories_are_their_values():
    data = parquet({"n": range(500), "c": pa.array(["x", "y"] * 250).dictionary_encode()}, row_group_size=150)
    assert read(data, PARQUET) == [{"n": n, "c": "xy"[n % 2]} for n in range(500)]


def test_columns_select_by_their_whole_name():
    data = parquet({"a.b": [1], "a": [{"b": 2, "c": 3}], "z": [4]})
    assert [list(row.items()) for row in read(data, selecting("z", "a.b"))] == [[("z", 4), ("a.b", 1)]]
    assert read(data, selecting("a.b", "a")) == [{"a.b": 1, "a": {"b": 2, "c": 3}}]
    with pytest.raises(InputError, match=r"in: there is no column 'y'; the columns are 'a\.b', 'a', 'z'"):
        read(data, selecting("y"))


def test_folders_add_columns_of_text_unless_the_file_has_them():
    name = "t/day=007/city=S%C3%A3o%2FP/gap=__HIVE_DEFAULT_PARTITION__/a=9/x=1.parquet"
    data = parquet({"a": [1, 2]})
    assert read(data, PARQUET, name) == [{"a": a, "day": "007", "city": "São/P", "gap": None} for a in (1, 2)]
    assert read(data, selecting("day"), name) == [{"day": "007"}] * 2


def test_a_compression_ending_may_stand_for_the_inside_or_the_outside():
    data = parquet({"a": [1]})
    assert (
        read(data, PARQUET, "x.parquet.gz")
        == read(gzip.compress(data), PARQUET, "x.parquet.gz")
        == [{"a": 1}]
    )


def test_damage_is_an_error_by_name():
    data = write_values([{"a": str(n)} for n in range(1000)], "PARQUET")
    flipped = data[:200] + bytes([data[200] ^ 1]) + data[201:]
    for bad in b"", b"a,b\n1,2\n", data[:-9], flipped:
        with pytest.raises(InputError, match=r"x\.parquet: this is not a Parquet file, or .* damaged"):
            read(bad, PARQUET, "x.parquet")


def test_a_file_cannot_pass_its_bytes_off_as_pickles():
    with pytest.raises(InputError, match="column 'a' is marked as holding pickles"):
        read(parquet({"a": encode([{1, 2}])}), PARQUET)


def test_batches_stay_small_where_one_long_value_repeats():
    data = parquet({"a": ["x" * 10_000] * 2000})
    sizes = [
        column.nbytes for column in range_reader(PARQUET, None)(io.BytesIO(data), FileRange(end=len(data)))
    ]
    assert sum(sizes) > 20_000_000
    assert max(sizes) < 2 * BATCH_BYTES
