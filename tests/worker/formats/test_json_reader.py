import gzip
import io
import json
import random
from itertools import chain

import pytest

from mapmill_common.errors import InputError
from mapmill_common.proto.formats_pb2 import FileFormat
from mapmill_worker.formats import lines
from tests.worker.formats.files import JSON, JSONL, limited, line, read, read_range


def at_every_chunk_size(monkeypatch, data):
    for size in range(1, len(data) + 2):
        monkeypatch.setattr(lines, "BATCH_BYTES", size)
        yield


@pytest.mark.parametrize(
    ("text", "records"),
    [
        ('\ufeff \r\n[ {"a": "é],"} ,\n[1, 2], -1.5e3,null ]\n\n', [{"a": "é],"}, [1, 2], -1500.0, None]),
        ("[ \n ]", []),
        ('{\n"a": [1, 2]\n}\n', [{"a": [1, 2]}]),
        ("12345678901234567890123", [12345678901234567890123]),
        ('["\\ud83d\\ude00", -Infinity]', ["😀", float("-inf")]),
    ],
)
def test_the_items_of_an_array_or_the_one_value(monkeypatch, text, records):
    for _ in at_every_chunk_size(monkeypatch, text):
        assert read(text.encode(), JSON) == records
    assert (
        read(gzip.compress(text.encode("utf-16-be")), FileFormat(json={}, encoding="utf-16-be"), "a.gz")
        == records
    )


@pytest.mark.parametrize(
    ("data", "problem"),
    [
        (b"[1,\r\n2,\r\n 3 4]", r"line 3: the file is not valid JSON \(Expecting ',' or ']': character 4"),
        (b"[1,\n2,\n]", "line 3: the file is not valid JSON .*trailing comma"),
        (b"[1,\r2", "line 2: the file ends before its JSON does"),
        (b'[1,\n"a', r"line 2: .*Unterminated string"),
        (b'[1,\n\n"caf\xe9"]', "line 3: .*encoding="),
        (b"[1]\n[2]\n", "line 2: more follows.*read_jsonl"),
    ],
)
def test_a_malformed_array_names_the_line_and_cannot_be_skipped(monkeypatch, data, problem):
    for _ in at_every_chunk_size(monkeypatch, data):
        with pytest.raises(InputError, match=f"in, {problem}"):
            read(data, JSON, skipped=[])


@pytest.mark.parametrize(
    ("data", "problem"),
    [
        (b" ", "empty"),
        (b'{"a": 1}\n{"a": 2}\n', "read_jsonl"),
        (b"{'a': 1}", "not valid"),
        (b'{"a":' * 10**5, "recursion"),
    ],
    ids=range(4),
)
def test_any_other_malformed_file_is_one_bad_record(data, problem):
    with pytest.raises(InputError, match=problem):
        read(data, JSON)
    skipped = []
    assert read(data, JSON, skipped=skipped) == []
    assert len(skipped) == 1


def test_it_agrees_with_the_standard_library_on_damaged_text(monkeypatch):
    generator, refused = random.Random(5), 0
    values = [0, -1.25e-7, 'a"\\]é\n😀', None, True, [], {"a": [1, {}]}, "x" * 40]
    for _ in range(1000):
        text = json.dumps(generator.choices(values, k=4), indent=generator.choice([None, 1]))
        at = generator.randrange(len(text))
        text = text[:at] + generator.choice(["", *',]"1e ']) + text[at + generator.randint(0, 1) :]
        monkeypatch.setattr(lines, "BATCH_BYTES", generator.randint(1, 40))
        try:
            expected = json.loads(text)
        except ValueError:
            refused += 1
            with pytest.raises(InputError):
                read(text.encode(), JSON)
        else:
            assert read(text.encode(), JSON) == expected
    assert 200 < refused < 800


def test_items_come_before_the_file_has_been_read(monkeypatch):
    monkeypatch.setattr(lines, "BATCH_BYTES", 5000)
    data = json.dumps(list(range(20_000))).encode()
    file = io.BytesIO(data)
    batches = read_range(file, JSON)
    first = next(batches)
    assert file.tell() == 5000
    assert list(chain(first, *batches)) == list(range(20_000))


def test_each_item_knows_its_line(monkeypatch):
    data = b'\r\n[1, 2,\r\n{"a":\r\n1},\r\n\r\n3]'
    for _ in at_every_chunk_size(monkeypatch, data):
        assert [line(data, JSON, record) for record in range(5)] == [2, 2, 3, 6, None]


def test_the_limit_is_on_each_item_and_not_on_the_array(monkeypatch):
    monkeypatch.setattr(lines, "BATCH_BYTES", 7)
    assert read(json.dumps(["a" * 48] * 9).encode(), limited(JSON, 50)) == ["a" * 48] * 9
    for text in '[1,\n"' + "a" * 49 + '"]', '[1,\n"' + "a" * 500, '\n{"a": "' + "a" * 500 + '"}':
        with pytest.raises(InputError, match="line 2: the JSON value is larger than 50 B"):
            read(text.encode(), limited(JSON, 50))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"a": [1, ]}', "trailing comma"),
        ('{"a": 1,}', "trailing comma"),
        ("// exported\n1", "no comments"),
        ("```json\n1\n```", "Markdown"),
        ("{'a': 1}", "strings have double quotes"),
        ('{"a": None}', "true, false and null"),
    ],
)
def test_common_mistakes_are_named(text, cause):
    for file_format in JSON, JSONL:
        with pytest.raises(InputError, match=f"line 1: .*{cause}"):
            read(text.encode(), file_format)
