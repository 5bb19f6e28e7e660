import gzip
import io
from datetime import datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mapmill_common.encoding.batch import BATCH_BYTES
from mapmill_common.encoding.columns import encode
from mapmill_common.errors import InputError
from mapmill_common.proto.formats_pb2 import FileFormat, ParquetFormat
from tests.worker.formats.files import PARQUET, parquet, read, read_range, write_values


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


def test_the_row_groups_are_read_when_the_footer_counts_no_rows():
    data = parquet({"n": range(5)}, row_group_size=3)
    footer = len(data) - 8 - int.from_bytes(data[-8:-4], "little")
    data = data[:footer] + data[footer:].replace(b"\x16\x0a", b"\x16\x00", 1)  # The number 5 in Thrift.
    assert pq.read_metadata(io.BytesIO(data)).num_rows == 0
    assert read(data, PARQUET) == [{"n": n} for n in range(5)]


def test_a_struct_that_repeats_a_name_is_refused():
    twice = pa.StructArray.from_arrays([pa.array([1]), pa.array([2])], ["x", "x"])
    data = parquet({"a": pa.ListArray.from_arrays([0, 1], twice), "b": [3]})
    with pytest.raises(InputError, match="in: column 'a' has two fields of one name"):
        read(data, PARQUET)
    assert read(data, selecting("b")) == [{"b": 3}]


def as_spark_writes(columns, **options):
    return parquet(columns, use_deprecated_int96_timestamps=True, store_schema=False, **options)


@pytest.mark.parametrize(
    "moment",
    [datetime.max, datetime.min, datetime(2262, 4, 11, 23, 47, 16, 854776), datetime(1677, 9, 21, 0, 12)],
)
@pytest.mark.parametrize("wrap", [lambda value: value, lambda value: [{"to": value, "n": 1}, None]])
def test_int96_times_of_any_year_are_exact(moment, wrap):
    values = [wrap(datetime(2024, 1, 1, microsecond=1)), None, wrap(moment)]
    assert read(as_spark_writes({"a": values}, row_group_size=2), PARQUET) == [{"a": a} for a in values]


def test_int96_times_keep_their_nanoseconds_beside_a_column_of_far_years():
    fine = pa.array([1, -1], pa.timestamp("ns"))
    data = as_spark_writes({"fine": fine, "far": [datetime.max, None]})
    found, far = pa.chunked_array(read_range(data, PARQUET)).flatten()
    assert found.combine_chunks() == fine
    assert far.to_pylist() == [datetime.max, None]


def test_int96_times_with_both_nanoseconds_and_far_years_are_refused():
    plain = {"compression": "none", "use_dictionary": False}
    data = as_spark_writes({"a": [datetime(9999, 1, 1, 0, 0, 1)]}, **plain)
    data = data.replace((10**9).to_bytes(8, "little"), (10**9 + 1).to_bytes(8, "little"))
    with pytest.raises(InputError, match="in: column 'a' holds both nanoseconds and times outside"):
        read(data, PARQUET)


def test_batches_stay_small_where_one_long_value_repeats():
    data = parquet({"a": ["x" * 10_000] * 2000})
    sizes = [column.nbytes for column in read_range(data, PARQUET)]
    assert sum(sizes) > 20_000_000
    assert max(sizes) < 2 * BATCH_BYTES
