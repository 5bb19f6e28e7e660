import csv
import io
import json
import random
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from mapmill_common.errors import InputError
from mapmill_worker.formats import lines
from mapmill_worker.formats.csv import reader
from mapmill_worker.formats.csv.arrow_parser import ArrowParser
from mapmill_worker.formats.csv.delimiter import SAMPLE_BYTES
from mapmill_worker.formats.csv.row_parser import RowParser
from tests.worker.formats.files import csv_format, limited, line, read

CLEAN = [{"id": "007", "name": "Ann, B"}, {"id": "8", "name": "é"}]


def rows(text, skipped=None, **options):
    return read(text.encode(), csv_format(**options), name="in.csv", skipped=skipped)


@pytest.fixture
def block_size(monkeypatch):
    """A function that sets the size of the reader's blocks, including the first."""
    monkeypatch.setattr(reader, "SAMPLE_BYTES", 0)
    return lambda size: monkeypatch.setattr(lines, "BATCH_BYTES", size)


@pytest.mark.parametrize(
    "text",
    [
        'id,name\n007,"Ann, B"\n8,é\n',
        '\ufeffid,name\r\n007,"Ann, B"\r\n8,é',
        'id,name\r007,"Ann, B"\r8,é\r',
        "id;name\n007;Ann, B\n8;é\n",
        "id\tname\n007\tAnn, B\n8\té\n",
        '"id";"name"\n"007";"Ann, B"\n"8";"é"\n',
        '\n,\nid,name\n\n007,"Ann, B"\n,\n  \n8,é\n,\n\n',
        'id,name,\n007,"Ann, B",\n8,é,\n',
        "id;name;;\n007;Ann, B;;\n;;;\n8;é;;\n",
        "sep=;\nid;name\n007;Ann, B\n8;é\n",
        '"sep=;"\r\nid;name\r\n007;Ann, B\r\n8;é\r\n',
        "SEP=:,,\nid:name\n007:Ann, B\n8:é\n",
        'id|name\n007|"Ann, B"\n8|é\n',
        "id|name\n007|Ann, B\n8|é\n",
    ],
)
def test_files_as_people_save_them(text):
    assert rows(text) == CLEAN


@pytest.mark.parametrize(
    "title", ["Sales\n\n", "Sales,\n,\n", "Sales; May, 2024, all\n\n", 'The 5" nails\n\n']
)
def test_a_title_is_an_error_that_names_skip_rows(title):
    text = title + 'id,name\n007,"Ann, B"\n8,é\n'
    with pytest.raises(InputError, match=r"in\.csv, line 1: (?=.*skip_rows=)(?=.*delimiter=)"):
        rows(text, skipped=[])
    assert rows(text, skip_rows=2) == CLEAN


def test_a_value_in_a_column_with_no_name_is_never_dropped_unasked(block_size):
    text = "a,b,\n1,2,\n3,4,x\n"
    for size in range(1, len(text) + 1):
        block_size(size)
        with pytest.raises(InputError, match=r"line 3: column 3 has a value but no name.*columns="):
            rows(text, delimiter=",")
        assert rows(text, delimiter=",", columns=["a"]) == [{"a": "1"}, {"a": "3"}]
        assert rows(text, delimiter=",", columns=[""]) == [{"": ""}, {"": "x"}]


def test_two_delimiters_that_both_fit_are_an_error():
    with pytest.raises(InputError, match=r"commas and semicolons both fit.*delimiter="):
        rows("a;b,c\n1;2,5\n")
    assert rows("a;b,c\n1;2,5\n", delimiter=";") == [{"a": "1", "b,c": "2,5"}]


def test_with_no_delimiter_outside_quotes_there_is_one_column():
    assert rows('a\n"x,y;z"\n\n""\n \n') == [{"a": "x,y;z"}, {"a": ""}, {"a": " "}]


def test_an_inch_mark_is_text_at_every_block_size(block_size):
    text = 'n,what\n1,5" nail\n2,"two\r\n\nlines, ""quoted"""\n3,x\n'
    for size in range(1, len(text) + 1):
        block_size(size)
        assert [row["what"] for row in rows(text)] == ['5" nail', 'two\r\n\nlines, "quoted"', "x"]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ('a,b\n1,"x\ny"\n2,"open\n3,z\n', "line 4: a quote is never closed"),
        ('a,b\n1,"open\n2,"x"\n3,z\n', "line 2: a quote is never closed, or text follows"),
        ("a,b\n1,2\n\n3\n4,5\n", "line 4: the row has 1 fields, but the first has 2"),
        ("a,b\n1,2,3\n", "line 2: the row has 3 fields"),
        ("\na,b,a\n1,2,3\n", "line 2: the name 'a' stands 2 times"),
    ],
)
def test_malformed_files_name_the_line_at_every_block_size(block_size, text, problem):
    for size in range(1, len(text) + 1):
        block_size(size)
        with pytest.raises(InputError, match=rf"in\.csv, {problem}"):
            rows(text, delimiter=",")


def test_bad_rows_can_be_skipped_but_a_bad_header_cannot():
    data = b'a,b\n1,2\n3\nx,4\n\xff,5\n6,"7\n8,9\n'
    file_format, skipped = csv_format(types={"a": "int"}), []
    assert read(data, file_format, skipped=skipped) == [{"a": 1, "b": "2"}, {"a": 8, "b": "9"}]
    assert [record.line for record in skipped] == [3, 4, 5, 6]
    assert line(data, file_format, 1) == 7
    with pytest.raises(InputError, match=r"line 1: .*encoding="):
        read(b"\xff,b\n1,2\n", csv_format(), skipped=[])


def test_a_row_with_line_ends_may_take_up_to_the_limit_on_a_record(block_size):
    block_size(8)
    cell = "x\n" * 40
    data = f'a,b\n1,2\n3,"{cell}"\n5,6\n'.encode()
    assert read(data, limited(csv_format(), 90))[1] == {"a": "3", "b": cell}
    with pytest.raises(InputError, match=r"line 3: a quote is never closed within 50 B.*max_record_size="):
        read(data, limited(csv_format(), 50))


@pytest.mark.parametrize(("limit", "end"), [(0, ""), (50, ""), (0, '7,"8"\n')])
def test_the_rows_after_a_stray_quote_are_parsed_a_block_at_a_time(block_size, monkeypatch, limit, end):
    block_size(8)
    sizes, real_rows = [], RowParser.rows
    monkeypatch.setattr(
        RowParser, "rows", lambda self, last: sizes.append(len(self.rest)) or real_rows(self, last)
    )
    skipped, data = [], ('a,b\n3,"4\n' + "5,6\n" * 100 + end).encode()
    found = read(data, limited(csv_format(delimiter=","), limit), skipped=skipped)
    assert (len(found), [record.line for record in skipped]) == (100 + bool(end), [2])
    assert max(sizes) < 30


def test_columns_select_and_order():
    assert [list(row.items()) for row in rows("a,b,c\n1,2,3\n", columns=["c", "a"])] == [
        [("c", "3"), ("a", "1")]
    ]
    for option in {"columns": ["z"]}, {"types": {"z": "int"}}:
        with pytest.raises(InputError, match="line 1: there is no column 'z'; the columns are 'a', 'b'"):
            rows("a,b\n1,2\n", **option)


def test_without_a_header_rows_are_lists():
    assert rows("\na,1\nb,2\n", no_header=True) == [["a", "1"], ["b", "2"]]
    assert rows("a,1\nb,\n", no_header=True, columns=["1", "0"], types={"1": "int"}) == [
        [1, "a"],
        [None, "b"],
    ]


def test_quoting_can_be_turned_off_and_marks_need_not_be_ascii():
    assert rows('a,b\n"x,y"\n', quote="") == [{"a": '"x', "b": 'y"'}]
    assert rows("a§b\n'x§'§y\n", delimiter="§", quote="'") == [{"a": "x§", "b": "y"}]


@pytest.mark.parametrize(
    ("kind", "text", "value"),
    [
        ("int", " +7 ", 7),
        ("int", str(2**70), 2**70),
        ("float", "1e-3", 0.001),
        ("float", "-inf", float("-inf")),
        ("float", "0e-999", 0.0),
        ("float", str(2**70), 2.0**70),
        ("float", "123456789012345670000", 1.2345678901234567e20),
        ("datetime", "2024-05-01T10:30:00.250000000Z", datetime(2024, 5, 1, 10, 30, 0, 250000, UTC)),
        ("datetime", "2024-05-01 10:30:00 +0000", datetime(2024, 5, 1, 10, 30, tzinfo=UTC)),
        ("datetime", "20240501", datetime(2024, 5, 1)),
        ("bool", "FALSE", False),
        ("str", "007", "007"),
        ("Decimal", "1.50", Decimal("1.50")),
        ("date", "2024-05-01", date(2024, 5, 1)),
        ("datetime", "2024-05-01 10:30", datetime(2024, 5, 1, 10, 30)),
    ],
)
def test_typed_fields_and_empty_ones(kind, text, value):
    assert repr([row["a"] for row in rows(f"a,b\n{text},x\n,y\n", types={"a": kind})]) == repr([value, None])


def test_files_with_no_rows():
    assert rows("") == rows("\ufeff\n\n") == rows("a,b") == rows("a,b\n1,2\n", skip_rows=5) == []


def test_a_sample_that_ends_within_a_row_does_not_mislead():
    cell = "x,\n" * SAMPLE_BYTES
    assert rows(f'a;b;c\n1;"{cell}";2\n') == [{"a": "1", "b": cell, "c": "2"}]


def test_arrow_and_the_standard_library_agree_on_any_text(block_size, monkeypatch):
    generator = random.Random(2)
    pieces = [
        "",
        "",
        "a",
        "é",
        " ",
        "7",
        "-1",
        "1.5",
        "0x1",
        "1e400",
        "+2",
        "inf",
        "\ufeff",
        "\0",
        "\\",
        "\t",
        '"\\""',
        '"\\\\"',
        '"\\a"',
        "1e-400",
        "2024-05-01",
    ]
    pieces += ['""', '"a,\n"', '"\r"', '"x""y"', '"7"', '5"', '"', '"a"b', "1_0", ".", "9" * 19, "NaN"]
    real_parse, taken = ArrowParser.parse, []

    def counted(self, block):
        taken.append(real_parse(self, block))
        return taken[-1]

    for _ in range(1000):
        width, delimiter = generator.randint(1, 3), generator.choice(",,\t ")
        choices = generator.sample(pieces, 3)
        table = [list("abc"[:width]), ["1"] * width]
        table += [generator.choices(choices, k=width + (generator.random() < 0.03)) for _ in range(6)]
        text = "".join(
            delimiter.join(row) + generator.choice(["\n", "\n", "\r\n", "\r", "\n\n"]) for row in table
        )
        text = text[: generator.choice([None, -1])]
        options = {"delimiter": delimiter, "quote": generator.choice(['"', '"', ""])}
        options |= generator.choice([{}, {"no_header": True}, {"columns": ["abc"[width - 1]]}])
        if "no_header" not in options and generator.random() < 0.5:
            options["types"] = {"a": generator.choice(["int", "float", "str", "date"])}
        if options["quote"] and generator.random() < 0.3:
            options["escape"] = "\\"
        results = []
        for parse, size in (counted, generator.randint(1, 60)), (lambda self, block: None, 1000):
            monkeypatch.setattr(ArrowParser, "parse", parse)
            block_size(size)
            skipped = []
            found = rows(text, skipped, **options)
            last_line = line(text.encode(), csv_format(**options), max(len(found) - 1, 0))
            results.append(repr((found, [record.line for record in skipped], last_line)))
        assert results[0] == results[1], (text, options)
    assert sum(bool(parsed) for parsed in taken) > 1000


def test_what_the_standard_library_writes_is_read_back(block_size):
    generator = random.Random(3)
    for _ in range(200):
        table = [[str(at), *("".join(generator.choices('a,;"\r\n é', k=3)) for _ in "ab")] for at in range(8)]
        out = io.StringIO(newline="")
        csv.writer(out).writerows(table)
        block_size(generator.randint(1, 200))
        assert rows(out.getvalue(), no_header=True, delimiter=",") == table


def test_csv_spectrum_at_every_block_size(shared_data, monkeypatch):
    files = sorted((shared_data / "csv-spectrum" / "csvs").glob("*.csv"))
    assert files
    for path in files:
        expected = json.loads((path.parents[1] / "json" / f"{path.stem}.json").read_bytes())
        for size in range(1, path.stat().st_size + 1):
            monkeypatch.setattr(lines, "BATCH_BYTES", size)
            assert read(path.read_bytes(), csv_format()) == expected


@pytest.mark.parametrize(
    ("kind", "text", "reason"),
    [
        ("int", "1.5", "only digits"),
        ("int", "0x10", "only digits"),
        ("float", "nan(1)", "a number has"),
        ("Decimal", "x", "a number has"),
        ("int", "2024_01", "only digits"),
        ("float", "1_0.5", "no other separator"),
        ("Decimal", "1_0", "no other separator"),
        ("float", "1e400", "range"),
        ("float", "1e-400", "range"),
        ("float", "9007199254740993", "last digits"),
        ("float", "9007199254740993.0", "last digits"),
        ("date", "2024-02-30", "day .*range"),
        ("date", "0000-00-00", "year"),
        ("datetime", "2016-12-31T23:59:60Z", "second must be"),
        ("date", "2024-W05", "like 2024-05-31"),
        ("date", "2024050112", "like 2024-05-31"),
        ("datetime", "2024-05-01T00:00:00.123456789", "microsecond"),
        ("datetime", "2024-05-01-05:00", "like 2024"),
        ("datetime", "2024-05-01+05:00", "like 2024"),
        ("datetime", "2024-05-01T10:30.5", "like 2024"),
        ("datetime", "2024-05-01 10-15", "like 2024"),
    ],
)
def test_a_field_that_does_not_fit_its_type_names_column_line_and_reason(kind, text, reason):
    with pytest.raises(InputError, match=f"line 3: column 'a' holds .* which is no {kind} .*{reason}"):
        rows(f"a,b\n,x\n{text},y\n", types={"a": kind})


def test_pipes_within_fields_are_text():
    assert rows("id,tags\n1,a|b\n2,c|d\n") == [{"id": "1", "tags": "a|b"}, {"id": "2", "tags": "c|d"}]
    assert rows("tags\na|b\nc\nd|e|f\n") == [{"tags": "a|b"}, {"tags": "c"}, {"tags": "d|e|f"}]
    assert rows("n,P>|z|\n1,2\n3,4\n5\n", skipped=[]) == [{"n": "1", "P>|z|": "2"}, {"n": "3", "P>|z|": "4"}]
    assert rows("sp|P1\t10\nsp|P2\t20\n", no_header=True) == [["sp|P1", "10"], ["sp|P2", "20"]]
    with pytest.raises(InputError, match=r"pipes give 1, 2, 2 fields.*skip_rows="):
        rows("Sales\na|b\n1|2\n")
    with pytest.raises(InputError, match="commas and pipes both fit"):
        rows("1|Doe, J\n2|Roe, R\n", no_header=True)


def test_quotes_escaped_as_spark_writes_them(block_size):
    text = 'n,what\n1,"say \\"hi\\", ok"\n2,C:\\dir\\\\x\n3,"a\\\\\n\\"\\d\\\\"\n4,""\n5,\\"5\\" nail\n'
    expected = ['say "hi", ok', "C:\\dir\\\\x", 'a\\\n"\\d\\', "", '"5" nail']
    assert [row["what"] for row in rows(text, escape="\\")] == expected
    with pytest.raises(InputError, match=r'escape="\\\\" if a backslash'):
        rows(text)
    for size in range(1, len(text) + 1):
        block_size(size)
        assert [row["what"] for row in rows(text, escape="\\", delimiter=",")] == expected


def test_any_table_with_escapes_is_read_back(block_size):
    def field(text):
        needs_quotes = any(mark in text for mark in '",\n')
        return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"' if needs_quotes else text

    generator = random.Random(6)
    for _ in range(200):
        table = [["n", *("".join(generator.choices('aa,"\\\n', k=3)) for _ in "ab")] for _ in range(5)]
        block_size(generator.randint(1, 100))
        text = "".join(",".join(map(field, row)) + "\n" for row in table)
        assert rows(text, no_header=True, delimiter=",", escape="\\") == table


def test_folders_give_columns_that_can_be_chosen_and_typed():
    def in_folders(**options):
        return read(b"a,b\n1,x\n2,y\n", csv_format(**options), "t/day=07/b=no/part.csv")

    assert in_folders() == [{"a": "1", "b": "x", "day": "07"}, {"a": "2", "b": "y", "day": "07"}]
    assert list(in_folders(columns=["day", "a"], types={"day": "int"})[1].items()) == [("day", 7), ("a", "2")]
    assert in_folders(columns=["day"]) == [{"day": "07"}] * 2
    assert in_folders(no_header=True)[0] == ["a", "b"]
    with pytest.raises(InputError, match="the folder's column 'day' holds '07', which is no date"):
        in_folders(types={"day": "date"})


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ('a, b\n1, "x, y"\n2, z\n', {}, "a quote after a space is plain text"),
        ("a, B\n1, 2\n", {"columns": ["b"]}, "spaces and letter case count"),
        ("a\nx &amp; y\nz\n", {}, 'one column, pass delimiter=","'),
    ],
)
def test_near_misses_name_their_cause(text, options, cause):
    with pytest.raises(InputError, match=cause):
        rows(text, **options)


def test_json_lines_are_not_taken_for_a_table():
    with pytest.raises(InputError, match=r"in\.jsonl: .*use read_jsonl"):
        read(b'{"a": 1, "b": 2}\n{"a": 3, "b": 4}\n', csv_format(), "in.jsonl")
    assert read(b"a,b\n1,2\n", csv_format(delimiter=","), "in.jsonl") == [{"a": "1", "b": "2"}]


@pytest.mark.parametrize(
    ("folder", "columns"),
    [("day=1/../t", {}), ("offer=10%deal", {"offer": "10%deal"}), ("at=10%3A%C3%A9", {"at": "10:é"})],
)
def test_only_a_files_own_folders_give_columns_and_they_lose_no_letters(folder, columns):
    assert read(b"a\n1\n", csv_format(), f"{folder}/part.csv") == [{"a": "1", **columns}]


def test_utf16_with_no_byte_order_mark_is_told_to_name_its_order():
    with pytest.raises(InputError, match=r"no byte order mark.*utf-16-le"):
        read("a,b\n".encode("utf-16-le"), csv_format(encoding="utf-16"), "in.csv")
