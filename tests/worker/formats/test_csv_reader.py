import csv
import io
import json
import random
from datetime import date, datetime
from decimal import Decimal

import pytest

from mapmill_common.errors import InputError
from mapmill_worker.formats import csv_dialect, csv_reader, csv_rows, lines
from mapmill_worker.formats.csv_arrow import ArrowParser
from tests.worker.formats.files import csv_format, line, read

CLEAN = [{"id": "007", "name": "Ann, B"}, {"id": "8", "name": "é"}]


def rows(text, skipped=None, **options):
    return read(text.encode(), csv_format(**options), name="in.csv", skipped=skipped)


@pytest.fixture
def block_size(monkeypatch):
    """Blocks as small as asked for, from the file's first byte on."""
    monkeypatch.setattr(csv_reader, "SAMPLE_BYTES", 0)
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


def test_a_stray_quote_is_given_up_on_at_a_limit(monkeypatch):
    monkeypatch.setattr(csv_rows, "MAX_ROW_BYTES", 1 << 20)
    with pytest.raises(InputError, match="line 3: a quote is never closed within 1 MB"):
        rows('a,b\n1,2\n3,"4\n' + ("5," + "6" * 100 + "\n") * 50_000)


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
        ("bool", "FALSE", False),
        ("str", "007", "007"),
        ("Decimal", "1.50", Decimal("1.50")),
        ("date", "2024-05-01", date(2024, 5, 1)),
        ("datetime", "2024-05-01 10:30", datetime(2024, 5, 1, 10, 30)),
    ],
)
def test_typed_fields_and_empty_ones(kind, text, value):
    assert repr([row["a"] for row in rows(f"a,b\n{text},x\n,y\n", types={"a": kind})]) == repr([value, None])


@pytest.mark.parametrize(
    ("kind", "text"), [("int", "1.5"), ("int", "0x10"), ("float", "nan(1)"), ("Decimal", "x")]
)
def test_a_field_of_the_wrong_type_names_column_and_line(kind, text):
    with pytest.raises(InputError, match=f"line 3: column 'a' holds .* which is no {kind}"):
        rows(f"a,b\n1,x\n{text},y\n", types={"a": kind})


def test_files_with_no_rows():
    assert rows("") == rows("\ufeff\n\n") == rows("a,b") == rows("a,b\n1,2\n", skip_rows=5) == []


def test_a_sample_that_ends_within_a_row_does_not_mislead():
    cell = "x,\n" * csv_dialect.SAMPLE_BYTES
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
    ]
    pieces += ['""', '"a,\n"', '"\r"', '"x""y"', '"7"', '5"', '"', '"a"b', "1_0", ".", "9" * 19, "NaN"]
    real_parse, taken = ArrowParser.parse, []

    def counted(self, block):
        taken.append(real_parse(self, block))
        return taken[-1]

    for _ in range(1000):
        width, delimiter = generator.randint(1, 3), generator.choice(",,\t ")
        choices = generator.sample(pieces, 3)
        table = [list("abc"[:width])]
        table += [generator.choices(choices, k=width + (generator.random() < 0.03)) for _ in range(6)]
        text = "".join(
            delimiter.join(row) + generator.choice(["\n", "\n", "\r\n", "\r", "\n\n"]) for row in table
        )
        text = text[: generator.choice([None, -1])]
        options = {"delimiter": delimiter, "quote": generator.choice(['"', '"', ""])}
        options |= generator.choice([{}, {"no_header": True}, {"columns": ["abc"[width - 1]]}])
        if "no_header" not in options and generator.random() < 0.5:
            options["types"] = {"a": generator.choice(["int", "float", "str"])}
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
