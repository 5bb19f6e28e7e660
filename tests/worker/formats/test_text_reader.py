import bz2
import gzip
import io
import lzma
import random

import pyarrow as pa
import pytest

from mapmill_common.errors import InputError
from mapmill_common.proto.formats_pb2 import FileFormat, TextFormat, WholeFileFormat
from mapmill_common.proto.job_pb2 import InputFile
from mapmill_common.proto.task_pb2 import FileRange
from mapmill_common.records.batch import BATCH_ROWS, Origin
from mapmill_worker.formats import lines
from mapmill_worker.formats.readers import line_of, range_reader
from tests.worker.formats.files import JSONL, TEXT, line, read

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
        text = "".join(generator.choices("ab\r\né\ufeff\x0c\x85\u2028\0", k=generator.randint(0, 14)))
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
    part = FileRange(end=3 * BATCH_ROWS)
    assert list(map(len, range_reader(TEXT, None)(io.BytesIO(b"\n" * part.end), part))) == [BATCH_ROWS] * 3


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
