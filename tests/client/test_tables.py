"""CSV, JSON lines and Parquet through the public interface."""

import gzip
import json
import sys
from datetime import date
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import mapmill as mm

pytestmark = pytest.mark.usefixtures("cluster")


def values(dataset):
    return [value for _, value in dataset.collect()]


def test_each_csv_has_its_own_header_and_values_stay_with_their_names(tmp_path):
    (tmp_path / "a.csv").write_text("x,y\n1,2\n3,4\n")
    (tmp_path / "b.CSV.GZ").write_bytes(gzip.compress(b"y;x\n6;5\n"))
    expected = [{"x": "1", "y": "2"}, {"x": "3", "y": "4"}, {"x": "5", "y": "6"}]
    with mm.options(split_size=3):
        rows = mm.read_csv([tmp_path / "a.csv", tmp_path / "b.CSV.GZ"])
        assert values(rows) == expected
        rows.write_csv(tmp_path / "out")
    assert values(mm.read_csv(tmp_path / "out")) == expected


def test_a_quoted_field_with_line_ends_at_every_split_size(tmp_path):
    text = 'n,what\n1,5" nail\n2,"a\n\nb"\n'
    (tmp_path / "a.csv").write_text(text)
    for size in range(1, len(text) + 1):
        with mm.options(split_size=size):
            assert [row["what"] for row in values(mm.read_csv(tmp_path))] == ['5" nail', "a\n\nb"]


def test_a_quote_that_is_never_closed_at_every_split_size(tmp_path):
    text = 'n,what\n1,x\n2,"a\n3,y\n'
    (tmp_path / "a.csv").write_text(text)
    for size in range(1, len(text) + 1):
        with mm.options(split_size=size), pytest.raises(mm.JobFailed, match=r"a\.csv, line 3: a quote is"):
            mm.read_csv(tmp_path).collect()


def test_every_csv_spectrum_pair_at_every_split_size(shared_data):
    folder = shared_data / "csv-spectrum"
    files = sorted((folder / "csvs").glob("*.csv"))
    assert len(files) == 11
    expected = [
        (str(file), row)
        for file in files
        for row in json.loads((folder / "json" / f"{file.stem}.json").read_bytes())
    ]
    for size in range(1, max(file.stat().st_size for file in files) + 1):
        with mm.options(split_size=size):
            assert mm.read_csv(files).collect() == expected, size


def test_files_as_people_save_them_give_the_clean_files_rows(tmp_path):
    saved = {
        "mark.csv": "\ufeffid,name\n007,é\n",
        "WINDOWS.CSV": "id,name\r\n007,é\r\n",
        "semicolons.csv": "id;name\n007;é\n",
        "tabs.TSV": "id\tname\n007\té",
        "empty rows.csv": "\nid,name\n\n,\n007,é\n,\n\n",
        "empty columns.csv": "id,name,,\n007,é,,\n",
    }
    for name, text in saved.items():
        (tmp_path / name).write_bytes(text.encode())
    clean = {"id": "007", "name": "é"}
    assert mm.read_csv(tmp_path).to_dict() == {str(tmp_path / name): clean for name in saved}

    titled = tmp_path / "title.csv"
    titled.write_bytes("Staff\n\nid,name\n007,é\n".encode())
    with pytest.raises(mm.JobFailed, match=r"title\.csv, line 1: .*skip_rows="):
        mm.read_csv(titled).collect()
    assert values(mm.read_csv(titled, skip_rows=2)) == [clean]


@pytest.mark.parametrize(
    ("kind", "records"),
    [
        ("text", ["007", "", "a\tb", " é\x0c\u2028", "=1+1"]),
        ("csv", [{"id": "007", "a,b": 'x;"y"\r\n'}, {"id": "", "a,b": ""}, {"id": "-5", "a,b": " é "}]),
        ("jsonl", [{"id": "007", "n": 2**70}, {"n": 1.0, "deep": {"a": [None, True]}}, None, "a\nb"]),
        (
            "parquet",
            [
                {"day": date(2024, 5, 1), "sum": Decimal("1.50"), "tags": ["a"], "raw": b"\xff"},
                {"day": None, "sum": Decimal("-0.01"), "tags": [], "raw": b""},
            ],
        ),
    ],
)
def test_reading_writing_and_reading_again_gives_the_same_records(tmp_path, kind, records):
    read = getattr(mm, f"read_{kind}")
    getattr(mm.from_pairs(enumerate(records)), f"write_{kind}")(tmp_path / "first", keys=False)
    getattr(read(tmp_path / "first"), f"write_{kind}")(tmp_path / "second")
    assert repr(values(read(tmp_path / "first"))) == repr(values(read(tmp_path / "second"))) == repr(records)


def test_the_key_is_left_out_only_while_the_pairs_are_plain_records(tmp_path):
    (tmp_path / "a.csv").write_text("a\n1\n")
    rows = mm.read_csv(tmp_path / "a.csv")
    plain = rows.filter(lambda *_: True).map_values(dict).cache().union(rows)
    assert plain.to_arrow().column_names == rows.sort().to_arrow(keys=False).column_names == ["a"]
    assert rows.to_arrow(keys=True).column_names == ["key", "a"]
    others = [rows.map(lambda *pair: [pair]), rows.key_by(len), rows.sort(), rows.enumerate()]
    for keyed in [*others, rows.union(mm.from_pairs({"k": {"a": "2"}}))]:
        assert keyed.to_arrow().column_names == ["key", "a"]


def test_one_csv_column_keeps_its_empty_rows(tmp_path):
    mm.from_pairs(enumerate(["abc", None, "", "def"])).write_csv(tmp_path / "out", keys=False)
    assert [row["value"] for row in values(mm.read_csv(tmp_path / "out"))] == ["abc", "", "", "def"]


def test_a_functions_failure_names_the_rows_line(tmp_path):
    (tmp_path / "a.csv").write_text('n,what\n1,"a\nb"\n\n2,c\nx,d\n')
    with pytest.raises(mm.JobFailed, match=r"a\.csv\W+line 6"), mm.options(max_attempts=1):
        mm.read_csv(tmp_path).map_values(lambda row: int(row["n"])).collect()


def test_the_accident_table_is_cut_off_in_its_last_row(shared_data):
    rows = mm.read_csv(shared_data / "AviationData.csv", columns=["Location", "Country"])
    places = rows.map(lambda _, row: [(place.upper(), 1) for place in row.values() if place]).reduce("sum")
    with pytest.raises(mm.JobFailed, match="line 4415"):
        places.top(3)
    with mm.options(skip_bad_records=1):
        assert places.top(3) == [("UNITED STATES", 4374), ("HOUSTON, TX", 26), ("ANCHORAGE, AK", 20)]
    assert [record.line for record in mm.last_job().skipped] == [4415]


def test_typed_csv_columns_reach_a_batch_function_as_a_struct(tmp_path):
    (tmp_path / "a.csv").write_text("user,cents\n" + "a,1\nb,2\n" * 500)
    sales = mm.read_csv(tmp_path, types={"cents": int})
    doubled = sales.map_batches(lambda _, rows: (rows.field("user"), pc.multiply(rows.field("cents"), 2)))
    assert doubled.reduce("sum").to_dict() == {"a": 1000, "b": 2000}


def test_nanoseconds_reach_a_batch_function(tmp_path):
    pq.write_table(pa.table({"at": pa.array([1], pa.timestamp("ns"))}), tmp_path / "a.parquet")
    times = mm.read_parquet(tmp_path)
    assert values(times.map_batches(lambda paths, rows: (paths, rows.field("at").cast("int64")))) == [1]


def test_rows_without_a_header_come_back(tmp_path):
    (tmp_path / "a.csv").write_text("a,1\nb,\n")
    mm.read_csv(tmp_path / "a.csv", header=False).write_csv(tmp_path / "out")
    assert values(mm.read_csv(tmp_path / "out", header=False, types={1: int})) == [["a", 1], ["b", None]]


def test_each_parquet_record_has_its_own_files_columns(tmp_path):
    tables = {"0": {"z": pa.array([], pa.int8())}, "1": {"a": [1]}, "day=2/2": {"a": [2], "b": ["x"]}}
    (tmp_path / "in" / "day=2").mkdir(parents=True)
    for name, columns in tables.items():
        pq.write_table(pa.table(columns), tmp_path / "in" / f"{name}.parquet")
    records = mm.read_parquet(tmp_path / "in")
    assert values(records) == [{"a": 1}, {"a": 2, "b": "x", "day": "2"}]
    records.write_parquet(tmp_path / "out")
    assert pq.read_table(tmp_path / "out").to_pydict() == {"a": [1, 2], "b": [None, "x"], "day": [None, "2"]}


@pytest.mark.parametrize("splits", [1, 2])
@pytest.mark.parametrize("kind", ["csv", "jsonl", "parquet"])
def test_a_field_that_comes_late_is_not_lost(tmp_path, kind, splits):
    pairs = mm.from_pairs([("x", {"a": "1"}), ("y", {"b": "2", "a": "3"})], splits=splits)
    getattr(pairs, f"write_{kind}")(tmp_path / "out")
    assert values(getattr(mm, f"read_{kind}")(tmp_path / "out"))[1] == {"key": "y", "a": "3", "b": "2"}


@pytest.mark.parametrize("splits", [1, 2])
def test_a_field_that_comes_late_is_not_lost_in_text_or_arrow(tmp_path, splits):
    pairs = mm.from_pairs([("x", {"a": 1}), ("y", {"b": 2, "a": 3})], splits=splits)
    pairs.write_text(tmp_path / "out")
    assert values(mm.read_text(tmp_path / "out")) == ['x\t{"a":1}', 'y\t{"b":2,"a":3}']
    assert pairs.to_arrow().to_pydict() == {"key": ["x", "y"], "a": [1, 3], "b": [None, 2]}


@pytest.mark.parametrize("kind", ["csv", "jsonl", "parquet"])
def test_no_pairs_can_be_written_and_read(tmp_path, kind):
    getattr(mm.from_pairs({"a": 1}).filter(lambda *_: False), f"write_{kind}")(tmp_path / "out")
    assert getattr(mm, f"read_{kind}")(tmp_path / "out").count() == 0


def test_any_json_value_is_given_back(tmp_path):
    text = '{"a":{"b":[1,2.0]}}\n[1]\nnull\n"x"\n{}\n'
    (tmp_path / "a.jsonl").write_text(text)
    mm.read_jsonl(tmp_path / "a.jsonl").write_jsonl(tmp_path / "out")
    assert "".join(path.read_text() for path in sorted((tmp_path / "out").glob("part-*"))) == text


def test_guarded_cells_are_counted_in_a_warning(tmp_path):
    with pytest.warns(UserWarning, match="2 CSV cell.*raw=True"):
        mm.from_pairs({"=a": "-5", "b": "@SUM(A1)"}, splits=2).write_csv(tmp_path / "out")


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ({"delimiter": "||"}, "one character"),
        ({"delimiter": '"'}, "must differ"),
        ({"escape": True}, "one character"),
        ({"escape": "\\", "quote": None}, "needs a quote="),
        ({"header": 0}, "skip_rows="),
        ({"skip_rows": -1}, "skip_rows"),
        ({"columns": "a"}, "must be a list"),
        ({"columns": []}, "at least one"),
        ({"columns": [0]}, "names of columns"),
        ({"columns": ["a"], "header": False}, "positions"),
        ({"types": {"a": list}}, "map_values"),
        ({"encoding": "base64"}, "encoding="),
    ],
)
def test_wrong_arguments_are_refused_at_the_call(arguments, problem):
    with pytest.raises(mm.UsageError, match=problem):
        mm.read_csv("a.csv", **arguments)


def test_the_items_of_json_files_are_plain_records_with_their_lines(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "a.json").write_text('[\n{"n": 1},\n{"n": 0}\n]')
    (tmp_path / "in" / "b.json.gz").write_bytes(gzip.compress(b'{\n"n": 2}'))
    items = mm.read_json(tmp_path / "in")
    assert items.to_arrow().to_pydict() == {"n": [1, 0, 2]}
    with pytest.raises(mm.JobFailed, match=r"a\.json\W+line 3"), mm.options(max_attempts=1):
        items.map_values(lambda item: 1 / item["n"]).collect()


def test_a_backslash_can_escape_quotes(tmp_path):
    (tmp_path / "a.csv").write_text('n,what\n1,"a \\"b\\", c"\n')
    assert values(mm.read_csv(tmp_path, escape="\\")) == [{"n": "1", "what": 'a "b", c'}]


def test_half_an_emoji_comes_back_through_json_lines(tmp_path):
    records = [{"text": "cut \ud83d", "\udc00": ["é\\\ud83d"]}] * 5 + ["\ud83d"]
    mm.from_pairs(enumerate(records), splits=2).write_jsonl(tmp_path / "bare", keys=False)
    assert values(mm.read_jsonl(tmp_path / "bare")) == records
    mm.from_pairs({"\ud83d": "\ude00"}).write_jsonl(tmp_path / "keyed")
    assert values(mm.read_jsonl(tmp_path / "keyed")) == [{"key": "\ud83d", "value": "\ude00"}]
    with pytest.raises(mm.JobFailed, match=r"column 'value'.*read back as one character"):
        mm.from_pairs({"a": chr(0xD83D) + chr(0xDE00)}).write_jsonl(tmp_path / "joined")


@pytest.mark.parametrize("row", [{"tags": "a|b"}, {"a|b": "c|d", "e": "f"}, ["a|b", "c"]])
def test_written_pipes_are_not_taken_for_the_delimiter(tmp_path, row):
    mm.from_pairs(enumerate([row] * 3), splits=1).write_csv(tmp_path / "out", keys=False)
    assert values(mm.read_csv(tmp_path / "out", header=isinstance(row, dict))) == [row] * 3


def test_a_record_past_the_limit_fails_at_the_first_attempt_until_the_limit_is_raised(tmp_path):
    (tmp_path / "a.gz").write_bytes(gzip.compress(b"a\n" + b"b" * (2 << 20), 1))
    sizes = mm.read_text(tmp_path).map_values(len)
    with mm.options(max_record_size="1MB"):
        with pytest.raises(mm.JobFailed, match=r"failed:\n.*a\.gz, line 2: the line is larger than 1 MB"):
            sizes.collect()
        with mm.options(max_record_size="2MB"):
            assert values(sizes) == [1, 2 << 20]
    with pytest.raises(mm.UsageError, match="1MB or more"):
        mm.options(max_record_size=100)


@pytest.mark.skipif(sys.version_info >= (3, 12), reason="later versions pickle a value of this depth")
def test_json_that_is_too_deep_to_store_fails_at_the_first_attempt(tmp_path):
    (tmp_path / "a.jsonl").write_text("[" * 700 + "]" * 700)
    with pytest.raises(mm.JobFailed, match=r"failed:\na value is nested too deeply"):
        mm.read_jsonl(tmp_path).collect()
