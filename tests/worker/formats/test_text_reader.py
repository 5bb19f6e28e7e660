import bz2
import gzip
import io
import lzma
import random
import tarfile
import zipfile

import pyarrow as pa
import pytest

from mapmill_common.encoding.batch import BATCH_ROWS, Origin
from mapmill_common.errors import InputError
from mapmill_common.proto.formats_pb2 import FileFormat, TextFormat, WholeFileFormat
from mapmill_common.proto.job_pb2 import InputFile
from mapmill_worker.formats import lines
from mapmill_worker.formats.readers import line_of
from tests.worker.formats.files import JSON, JSONL, TEXT, csv_format, limited, line, parquet, read, read_range

COMPRESSORS = {
    ".gz": gzip.compress,
    ".bz2": bz2.compress,
    ".xz": lzma.compress,
    ".zst": lambda data: pa.compress(data, "zstd", asbytes=True),
}


def test_numbers_with_crlf_and_no_last_line_end_at_every_split_size():
    data = "\r\n".join(map(str, range(1, 1001))).encode()
    for size in range(1, 65):
        assert list(map(int, read(data, split_size=size))) == list(range(1, 1001))


def test_lines_end_as_in_open_wherever_splits_and_reads_are_cut(monkeypatch):
    generator = random.Random(1)
    for _ in range(300):
        monkeypatch.setattr(lines, "BATCH_BYTES", generator.randint(1, 9))
        monkeypatch.setattr(lines, "_LOOKAHEAD_BYTES", generator.randint(1, 4))
        text = "".join(generator.choices("ab\r\né\ufeff\x0c\x85\u2028\x1a", k=generator.randint(0, 14)))
        expected = [found.removesuffix("\n") for found in io.StringIO(text.removeprefix("\ufeff"), None)]
        data = text.encode()
        for size in range(1, len(data) + 2):
            assert read(data, split_size=size) == expected
            assert read(data, FileFormat(encoding="utf-8-sig"), split_size=size) == expected
        binary = read(data, FileFormat(text=TextFormat(binary=True)), split_size=3)
        assert binary == [found.encode() for found in expected]
        assert read(text.encode("utf-16-be"), FileFormat(encoding="utf-16-be")) == expected


@pytest.mark.parametrize("encoding", ["utf-16", "utf-32", "shift_jis", "cp1251"])
def test_other_encodings(encoding):
    assert read("да\r\nждя".encode(encoding), FileFormat(encoding=encoding)) == ["да", "ждя"]


@pytest.mark.parametrize("size", [1, 4, 100])
def test_latin_1_without_encoding_names_file_line_and_argument(size):
    with pytest.raises(InputError, match=r"menu\.txt, line 3: .*encoding="):
        read("a\r\nb\rcafé\nd".encode("latin-1"), name="menu.txt", split_size=size)


def test_bad_bytes_in_any_encoding_are_skipped_on_their_own_line():
    data = "a\nb".encode("utf-16") + b"\x00\xdc" + "\nc".encode("utf-16-le")
    skipped = []
    assert read(data, FileFormat(encoding="utf-16"), skipped=skipped) == ["a", "c"]
    assert [record.line for record in skipped] == [2]


@pytest.mark.parametrize("ending", COMPRESSORS)
def test_every_member_is_read_whatever_the_endings_case(ending):
    compress = COMPRESSORS[ending]
    data = compress(b"a\nb") + compress(b"") + compress(b"c\n" + b"long line\n" * 300_000)
    assert read(data, name="in" + ending.upper()) == ["a", "bc"] + ["long line"] * 300_000


@pytest.mark.parametrize("ending", COMPRESSORS)
def test_a_file_cut_short_anywhere_is_an_error_by_name(ending):
    first, second = COMPRESSORS[ending](b"a\nb\n" * 9), COMPRESSORS[ending](b"c\nd\n" * 9)
    for size in set(range(len(first + second))) - {len(first)}:
        with pytest.raises(InputError, match=f"log{ending}: .*cut short"):
            read((first + second)[:size], name="log" + ending, skipped=[])


@pytest.mark.parametrize("ending", COMPRESSORS)
def test_a_damaged_later_member_is_not_taken_for_the_end(ending):
    member = COMPRESSORS[ending](b"a\nb\n")
    with pytest.raises(InputError, match="damaged"):
        read(member + b"?" + member[1:], name="log" + ending)


def test_whole_files_are_bytes_or_text():
    data = "\ufeffé\r\nb".encode()
    assert read(data, FileFormat(whole=WholeFileFormat())) == [data]
    assert read(b"", FileFormat(whole=WholeFileFormat())) == [b""]
    as_text = FileFormat(whole=WholeFileFormat(), encoding="utf-8")
    assert read(gzip.compress(data), as_text, name="in.gz") == ["é\r\nb"]
    with pytest.raises(InputError, match=r"line 2: .*encoding="):
        read(b"a\n\xff", as_text)


def test_many_short_lines_come_in_bounded_batches():
    assert list(map(len, read_range(b"\n" * 3 * BATCH_ROWS, TEXT))) == [BATCH_ROWS] * 3


def test_a_records_line_counts_earlier_splits_and_lines_that_gave_no_record():
    data = b"1\r\n2\r\n\n{bad\n3\n"
    assert [line(data, JSONL, record) for record in range(4)] == [1, 2, 5, None]
    assert line(data, JSONL, 1, start=2) == 5
    assert line(gzip.compress(data), TEXT, 3, name="in.gz") == 4


def test_lines_are_remembered_only_for_the_same_version_of_a_file():
    def find(data, version, record):
        return line_of(io.BytesIO(data), Origin(InputFile(location="/a", version=version), JSONL, 0, record))

    assert find(b"1\n\n2\n", "old", 0) == 1
    assert find(b"", "old", 1) == 3
    assert find(b"1\n2\n", "new", 1) == 2


def test_json_lines_at_every_split_size():
    data = '\ufeff{"a": "é\u2028"}\r\n\n  [1, 2.5] \nnull\n12345678901234567890123'.encode()
    for size in range(1, len(data) + 1):
        assert read(data, JSONL, split_size=size) == [
            {"a": "é\u2028"},
            [1, 2.5],
            None,
            12345678901234567890123,
        ]


@pytest.mark.parametrize("bad", [b"1,2", b"[1", b"{'a': 1}", b'"\xff"', b"1 2", b"x", b"[" * 100_000])
def test_a_malformed_json_line_is_an_error_or_is_skipped(bad):
    data = b"1\n" + bad + b"\n3\n"
    with pytest.raises(InputError, match="in, line 2: "):
        read(data, JSONL)
    skipped = []
    assert read(data, JSONL, split_size=len(data) // 3, skipped=skipped) == [1, 3]
    assert [(record.path, record.line) for record in skipped] == [("in", 2)]


WHOLE_TEXT = FileFormat(whole={}, encoding="utf-8")
TEXT_FORMATS = {"text": TEXT, "whole": WHOLE_TEXT, "csv": csv_format(), "jsonl": JSONL, "json": JSON}


def binary_files():
    zipped, tarred = io.BytesIO(), io.BytesIO()
    with zipfile.ZipFile(zipped, "w") as archive:
        archive.writestr(zipfile.ZipInfo("a.csv"), "a,b\n1,2\n")
    with tarfile.open(fileobj=tarred, mode="w") as archive:
        archive.addfile(tarfile.TarInfo("a.csv"))
    return [
        ("in.ZIP", zipped.getvalue(), "zip archive"),
        ("in.xlsx", zipped.getvalue(), "workbook"),
        ("in.tar", tarred.getvalue(), "tar archive"),
        ("in.tar.gz", gzip.compress(tarred.getvalue()), "tar archive"),
        ("in.snappy.parquet", parquet({"a": [1]}), "read_parquet"),
        ("in.csv", gzip.compress(b"a,b\n", mtime=0), r"NUL.*must end in \.gz"),
        ("in.xls", zipped.getvalue(), "NUL.*workbook"),
    ]


@pytest.mark.parametrize("kind", TEXT_FORMATS)
@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
def test_a_file_that_is_not_text_is_refused_for_what_it_is(kind, encoding):
    file_format = limited(TEXT_FORMATS[kind], 0)
    file_format.encoding = encoding
    for name, data, cause in binary_files():
        with pytest.raises(InputError, match=f"{name}: .*{cause}"):
            read(data, file_format, name, skipped=None if kind == "whole" else [])


def test_bytes_are_read_whatever_they_are_and_text_may_be_called_xls():
    assert read(b"a\0", FileFormat(whole={}), "in.zip") == [b"a\0"]
    assert read(b"a\0", FileFormat(text={"binary": True}), "in.zip") == [b"a\0"]
    assert read(b"a\tb\nc\0", name="in.xls") == ["a\tb", "c\0"]


@pytest.mark.parametrize("kind", TEXT_FORMATS)
@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32-le"])
def test_wide_encodings_without_encoding_are_refused_for_that(kind, encoding):
    for text in "a\tb\r\n1\t2\r\n", "\r\n1\r\n", "дж\nдж\n":
        for data, name in (text.encode(encoding), "in"), (gzip.compress(text.encode(encoding)), "in.gz"):
            with pytest.raises(InputError, match='encoding="utf-16"'):
                read(data, TEXT_FORMATS[kind], name)


def test_whichever_task_fails_gives_the_files_own_fault():
    wide = "\n1\n22\n".encode("utf-16-le")
    for start in 0, 1, 5:
        with pytest.raises(InputError, match="NUL"):
            list(read_range(wide, JSONL, start, start + 1))
    for start in 0, 2:
        with pytest.raises(InputError, match=r"use read_json$"):
            list(read_range(b"[\n1,\n2\n]\n", JSONL, start, start + 1, "in.json"))


@pytest.mark.parametrize(
    "text", ['[{"a": 1}, {"a": 2}]', "\n[]\n\n", '[\n{"a": 1},\n{"a": 2}\n]', '[{"a": 1},\n2]', '{"a":\n1\n}']
)
def test_one_json_document_is_not_taken_for_json_lines(text):
    for size in range(1, len(text) + 1):
        with pytest.raises(InputError, match=r"in\.JSON: the file is one JSON .*use read_json$"):
            read(text.encode(), JSONL, "in.JSON", split_size=size, skipped=[])
    with pytest.raises(InputError, match=r"read_json$"):
        read(gzip.compress(text.encode()), JSONL, "in.json.gz")


def test_json_lines_may_hold_arrays_and_be_called_json(monkeypatch):
    assert read(b"[1, 2]\n", JSONL, "in.jsonl") == [[1, 2]]
    assert read(b'{"a": 1}\n', JSONL, "in.json") == [{"a": 1}]
    assert read(b"[1]\n[2]\n", JSONL, "in.json", split_size=1) == [[1], [2]]
    noise = random.Random(4).randbytes(200_000).hex()
    monkeypatch.setattr("mapmill_worker.formats.compression.BATCH_BYTES", 5000)
    assert read(gzip.compress(f'[1]\n["{noise}"]\n[3]\n'.encode()), JSONL, "in.json.gz") == [
        [1],
        [noise],
        [3],
    ]


def test_folders_give_their_columns_to_dicts_that_lack_them():
    name = "t/day=1/city=New%20York/kind=__HIVE_DEFAULT_PARTITION__/a=b.json"
    expected = [
        {"n": 1, "day": "1", "city": "New York", "kind": None},
        {"day": 7, "city": "", "kind": 0},
        [1],
    ]
    lines = ['{"n": 1}', '{"day": 7, "city": "", "kind": 0}', "[1]"]
    assert read("\n".join(lines).encode(), JSONL, name) == expected
    assert read(f"[{','.join(lines)}]".encode(), JSON, name) == expected


def test_a_zstd_window_that_is_too_large_is_not_called_damage():
    data = bytearray(pa.compress(b"", "zstd", asbytes=True))
    data[4:6] = 0, (31 - 10) << 3  # The header's flags, and a window of 2**31 bytes.
    with pytest.raises(InputError, match=r"in\.zst: this zstd file was made with --long"):
        read(bytes(data), name="in.zst")


@pytest.mark.parametrize("kind", ["text", "csv", "jsonl"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_line_past_the_limit_is_refused_with_its_number(monkeypatch, kind, end):
    monkeypatch.setattr(lines, "BATCH_BYTES", 3)
    file_format = limited(TEXT_FORMATS[kind], 10)
    fits, too_long = (end.join(["1", "2", "3" * size, "4"]).encode() for size in (10, 11))
    for size in [None] if kind == "csv" else range(1, len(too_long)):
        assert len(read(fits, file_format, split_size=size)) == 4 - (kind == "csv")
        with pytest.raises(InputError, match=r"in, line 3: the line is larger than 10 B.*max_record_size="):
            read(too_long, file_format, split_size=size, skipped=[])


def test_an_endless_line_is_not_read_to_its_end():
    class Endless(io.RawIOBase):
        given = 0

        def seek(self, position):
            return position

        def read(self, size):
            self.given += size
            assert self.given < 20 << 20
            return b"a" * size

    with pytest.raises(InputError, match="line 1: the line is larger than 2 MB"):
        list(read_range(Endless(), limited(TEXT, 2 << 20), end=1 << 20))


def test_a_whole_file_past_the_limit_is_refused():
    file_format = limited(FileFormat(whole={}), 1 << 20)
    assert read(gzip.compress(bytes(1 << 20)), file_format, "in.gz") == [bytes(1 << 20)]
    with pytest.raises(InputError, match=r"in\.gz: the file is larger than 1 MB"):
        read(gzip.compress(bytes(1 + (1 << 20))), file_format, "in.gz")
