import bz2
import enum
import gzip
import json
import random
import struct
from collections import Counter, namedtuple
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from mapmill_common.encoding.batch import Batch
from mapmill_common.encoding.columns import encode
from mapmill_common.errors import OutputError
from tests.worker.formats.files import JSONL, PARQUET, csv_format, read, write, write_batches, write_values

KINDS = ["TEXT", "CSV", "JSONL", "PARQUET"]
TABLES = {"CSV": csv_format(), "JSONL": JSONL, "PARQUET": PARQUET}


def test_text_lines():
    pairs = [("a", 1), (("b", 2), "x\ty"), (None, None), (b"\xff", b"\xfe"), (1.0, {"é": [True, None]})]
    assert write(pairs, "TEXT") == b'a\t1\nb\t2\tx\ty\n\t\n\xff\t\xfe\n1.0\t{"\xc3\xa9":[true,null]}\n'
    assert write_values([date(2024, 5, 1), -timedelta(seconds=1.5), 2**70], "TEXT").split() == [
        b"2024-05-01",
        b"-PT1.5S",
        b"%d" % 2**70,
    ]


@pytest.mark.parametrize("form", [list, encode])
@pytest.mark.parametrize(
    ("pair", "problem"),
    [
        (("a", "x\ny"), "'value' holds a line end"),
        (("a", b"x\r"), "'value' holds a line end"),
        (("a\tb", 1), "'key' holds a tab"),
        ((("a", "b\n"), 1), "'key_1' holds a line end"),
    ],
)
def test_what_would_break_a_line_of_text_is_refused(pair, problem, form):
    with pytest.raises(OutputError, match=problem):
        write([pair], "TEXT", form=form)


@pytest.mark.parametrize(("suffix", "decompress"), [(".gz", gzip.decompress), (".bz2", bz2.decompress)])
def test_compressed_parts_are_the_same_in_each_run(suffix, decompress, monkeypatch):
    values = [b"%d\t\xff" % n for n in range(5000)]
    first = write_values(values, "RAW_LINES", suffix=suffix)
    monkeypatch.setattr("time.time", lambda: 12345.0)
    assert write_values(values, "RAW_LINES", suffix=suffix, size=7, form=encode) == first
    assert decompress(first) == b"\n".join(values) + b"\n"


def test_floats_are_written_as_python_prints_them():
    generator = random.Random(4)
    floats = [struct.unpack("d", generator.randbytes(8))[0] for _ in range(3000)]
    floats += [
        round(generator.uniform(-1, 1), generator.randint(0, 18)) * 10.0**n
        for n in range(-8, 24)
        for _ in range(200)
    ]
    floats += [0.0, -0.0, 1e-4, 1e10, 1e16, 9999999999.0, float("inf"), float("nan")]
    assert write_values([*floats, None], "TEXT").decode().split("\n") == [*map(repr, floats), "", ""]


@pytest.mark.parametrize("size", [1, 2])
@pytest.mark.parametrize("kind", TABLES)
def test_no_field_is_lost_and_columns_come_as_first_seen(kind, size):
    data = write([("x", {"a": "1"}), (("y", "z"), {"b": "2", "a": "3"})], kind, size)
    first, second = read(data, TABLES[kind])
    assert {name: value for name, value in first.items() if value} == {"key": "x", "a": "1"}
    assert {name: value for name, value in second.items() if value} == {
        "key_0": "y",
        "key_1": "z",
        "a": "3",
        "b": "2",
    }
    if kind != "JSONL":
        assert list(first) == ["key", "key_0", "key_1", "a", "b"]


@pytest.mark.parametrize("kind", TABLES)
def test_a_field_that_clashes_with_the_key_is_refused(kind):
    for batch in Batch([1], [{"key": 2}]), Batch([1], pa.array([{"key": 2}])):
        with pytest.raises(OutputError, match=r"'key' would hold both.*keys=False"):
            write_batches([batch], kind)


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        ("PARQUET", [1, "x"]),
        ("PARQUET", [True, 2]),
        ("PARQUET", [2**53 + 1, 0.5]),
        ("PARQUET", [10**80]),
        ("PARQUET", [Decimal("NaN")]),
        ("PARQUET", [datetime(2024, 1, 1), datetime(2024, 1, 1, tzinfo=UTC)]),
        ("PARQUET", [date(2024, 1, 1), datetime(2024, 1, 1, 5)]),
        ("PARQUET", [{}]),
        ("PARQUET", [[1], ["x"]]),
        ("PARQUET", [timedelta.max]),
        ("JSONL", [float("nan")]),
        ("JSONL", [[float("inf")]]),
        ("JSONL", [b"x"]),
        ("CSV", [b"x"]),
        *[(kind, [value]) for kind in TABLES for value in (object(), {1: "a", "1": "b"}, 1j)],
        *[(kind, ["\udcff"]) for kind in TABLES if kind != "JSONL"],
    ],
)
@pytest.mark.parametrize("size", [1, 2])
def test_a_value_that_cannot_be_held_exactly_names_its_column(kind, values, size):
    with pytest.raises(OutputError, match="column 'odd"):
        write([("k", {"fine": 1, "odd": value}) for value in values], kind, size)


@pytest.mark.parametrize("kind", KINDS)
def test_a_value_that_holds_itself_is_refused(kind):
    loop = []
    loop.append(loop)
    with pytest.raises(OutputError, match="column 'value"):
        write([("k", loop)], kind)


@pytest.mark.parametrize("kind", KINDS)
def test_subclasses_and_numpy_values_are_written_as_their_plain_value(kind):
    point = namedtuple("point", "x y")
    fancy = [enum.Enum("E", {"A": "a"}, type=str).A, np.int8(3), np.float32(0.5), np.bool_(True), point(1, 2)]
    fancy += [np.array([1, 2]), Counter("aa"), {2, 1}, np.datetime64("2024-05-01T10:00", "ns")]
    simple = ["a", 3, 0.5, True, (1, 2), [1, 2], {"a": 2}, [1, 2], datetime(2024, 5, 1, 10)]
    for one, other in zip(fancy, simple, strict=True):
        assert write([("k", one)], kind) == write([("k", other)], kind)


def random_values(generator, depth=0):
    """A function that makes values of one random type, or None."""
    makers = [
        lambda: generator.randint(-5, 2**40),
        lambda: generator.random() * 10.0 ** generator.randint(-6, 18),
        lambda: "".join(generator.choices('a=-1,;"\\ é\ufeff\t', k=generator.randint(0, 3))),
        lambda: generator.random() < 0.5,
        lambda: date(generator.randint(1, 9999), 1, 2),
        lambda: datetime(2024, 1, 2, 3, microsecond=generator.choice([0, 5])),
        lambda: datetime(2024, 1, generator.randint(1, 9), tzinfo=UTC),
    ]
    if depth < 2:
        first, second = random_values(generator, depth + 1), random_values(generator, depth + 1)
        makers += [
            lambda: {"a": first(), "b": second()},
            lambda: [first() for _ in range(generator.randint(0, 2))],
        ] * 3
    make = generator.choice(makers)
    return lambda: None if generator.random() < 0.1 else make()


@pytest.mark.parametrize("kind", KINDS)
def test_the_bytes_depend_on_the_values_and_not_on_their_form_or_batches(kind, monkeypatch):
    monkeypatch.setattr("mapmill_worker.formats.parquet.writer.ROW_GROUP_BYTES", 100)
    generator = random.Random(5)
    for _ in range(100):
        make, omit_keys = random_values(generator), generator.random() < 0.5
        keys = generator.choice(
            [["k"], [("k", 1)], ["k", None, (1, 2), (3,)] if kind != "PARQUET" else [1, None]]
        )
        pairs = [(generator.choice(keys), make()) for _ in range(8)]
        expected = write(pairs, kind, omit_keys=omit_keys)
        assert write(pairs, kind, 3, encode, omit_keys=omit_keys) == expected, pairs
        values = pa.array([value for _, value in pairs])
        arrays = [Batch([key for key, _ in pairs], values).cut(start, start + 4) for start in (0, 4)]
        assert write_batches(arrays, kind, omit_keys=omit_keys) == expected, pairs


def test_json_lines_are_what_json_reads():
    generator = random.Random(6)
    for _ in range(100):
        make = random_values(generator)
        values = [make() for _ in range(5)]
        expected = json.loads(json.dumps(values, default=lambda moment: moment.isoformat()))
        assert read(write_values(values, "JSONL"), JSONL) == expected
    tricky = [[1, "\0between\0", 2], "\0between\0", {}]
    assert read(write_values(tricky, "JSONL"), JSONL) == tricky
    assert write([("k", {}), ((), {"a": 1}), ((), {})], "JSONL") == b'{"key":"k"}\n{"a":1}\n{}\n'


def test_any_text_comes_back_from_csv():
    generator = random.Random(7)

    def text():
        return "".join(generator.choices('a,;\t"\r\n \ufeff', k=generator.randint(0, 2)))

    for _ in range(400):
        names = list(dict.fromkeys(text() for _ in range(generator.randint(1, 3))))
        table = [{name: text() for name in names} for _ in range(4)]
        assert read(write_values(table, "CSV"), csv_format()) == table
        lists = [list(row.values()) for row in table]
        assert read(write_values(lists, "CSV"), csv_format(no_header=True)) == lists


def test_a_lone_csv_column_keeps_its_empty_rows():
    assert write_values(["abc", None, "", "def"], "CSV") == b'value\nabc\n""\n""\ndef\n'


def test_cells_that_a_spreadsheet_would_run_get_an_apostrophe_and_are_counted():
    run = ["=1+1", "@SUM(A1)", "-2+3", "+A1", " =A1", "\t=A1", "-A1"]
    left = ["-5", "-", "@name", "+1.5e3", "a=b", "--", "=", "me@example.org"]
    warnings = Counter()
    data = write_values([{"=h": cell} for cell in [*run, *left, float("-inf")]], "CSV", warnings=warnings)
    assert [row["'=h"] for row in read(data, csv_format())] == [f"'{cell}" for cell in run] + left + ["-inf"]
    assert list(warnings.values()) == [len(run) + 1]
    assert [row["value"] for row in read(write_values(run, "CSV", raw=True), csv_format())] == run


def test_parquet_columns_widen_to_hold_every_tasks_values():
    values = [
        {"n": 1, "d": 5, "t": (1,), "s": {"a": 1}},
        {"n": 0.5, "d": Decimal("1.25"), "t": (2, 3), "s": {"b": "x"}},
    ]
    assert read(write_values(values, "PARQUET", size=1), PARQUET) == [
        {"n": 1.0, "d": Decimal(5), "t": [1], "s": {"a": 1, "b": None}},
        {"n": 0.5, "d": Decimal("1.25"), "t": [2, 3], "s": {"a": None, "b": "x"}},
    ]


def test_tuples_come_back_from_parquet_at_any_depth():
    values = [
        {"a": (1, ("x", None)), "b": [("x", 1), None]},
        {"a": None, "b": None},
        {"a": (2, None), "b": []},
    ]
    assert read(write_values(values, "PARQUET"), PARQUET) == values


@pytest.mark.parametrize("kind", TABLES)
def test_no_pairs_make_a_readable_part(kind):
    assert read(write([], kind), TABLES[kind]) == []


@pytest.mark.parametrize("kind", ["CSV", "PARQUET"])
def test_rows_with_no_column_or_too_many_are_refused(kind):
    with pytest.raises(OutputError, match="no column to write"):
        write_values([{}], kind)
    with pytest.raises(OutputError, match="more than 10,000 columns"):
        write_values([{str(n): 1} for n in range(10_001)], kind)
