"""The column kernels against the same rules, written for one line at a time."""

import re
from decimal import Decimal

from hypothesis import given, settings
from hypothesis import strategies as st

from mapmill_common.blocks.rows import make_rows
from mapmill_common.encoding.buffers import bytes_array
from mapmill_common.proto.streaming_pb2 import KeyCut, KeyPart, StreamingShuffle
from mapmill_worker.formats.text.reader import byte_lines
from mapmill_worker.streaming.bundles import bundles
from mapmill_worker.streaming.fields import keyed
from mapmill_worker.streaming.keys import order_codes, partitions_of

quick = settings(max_examples=100, derandomize=True, deadline=None, database=None)
pieces = st.sampled_from([b"\t", b":", b"-", b".", b"0", b"1", b"9", b"9" * 20, b"a", b"\0", b"\xff"])
lines = st.lists(st.lists(pieces, max_size=8).map(b"".join), min_size=1, max_size=12)
separators = st.sampled_from([b"\t", b"::", b"\xff"])
small = st.integers(0, 3)
parts = st.builds(
    KeyPart,
    first_field=small,
    first_byte=small,
    last_field=small,
    last_byte=small,
    numeric=st.booleans(),
    reverse=st.booleans(),
)


def part_of(key, separator, part):
    fields = key.split(separator)

    def start(field):
        return sum(len(text) + len(separator) for text in fields[: max(0, field - 1)])

    end = len(key)
    if 0 < part.last_field <= len(fields):
        end = start(part.last_field) + (part.last_byte or len(fields[part.last_field - 1]))
    return key[start(part.first_field) + max(0, part.first_byte - 1) : end]


def number(text):
    sign, whole, fraction = re.match(r"(-?)([0-9]*)(\.[0-9]*)?", text.decode("latin-1")).groups("")
    return Decimal(f"{sign}0{whole}{fraction}")


@quick
@given(st.lists(st.sampled_from([b"a", b"\n", b"\r", b"\xff"]), min_size=1).map(b"".join))
def test_lines_end_at_lf_crlf_and_cr(block):
    assert byte_lines(block).to_pylist() == block.splitlines()


@quick
@given(lines, separators, st.integers(1, 3), st.sampled_from([b"\t", b"", b"::"]))
def test_a_key_ends_at_the_nth_separator(lines, separator, count, joiner):
    batch = keyed(bytes_array(lines), KeyCut(separator=separator, fields=count, joiner=joiner))
    split = [line.split(separator, count) for line in lines]
    keys = [separator.join(fields[:count]) for fields in split]
    assert batch.keys.to_pylist() == keys
    assert batch.values.to_pylist() == [
        key + joiner + b"".join(fields[count:]) for key, fields in zip(keys, split, strict=True)
    ]


@quick
@given(lines, separators, st.lists(parts, max_size=2), st.integers(1, 1000))
def test_partitions_follow_javas_hash(keys, separator, parts, count):
    def partition(key):
        total = 0 if parts else 1
        for byte in b"".join(part_of(key, separator, part) for part in parts) if parts else key:
            total = 31 * total + (byte - 256 if byte > 127 else byte)
        return (total & 0x7FFFFFFF) % count

    shuffle = StreamingShuffle(field_separator=separator, partition_by=parts)
    found = partitions_of(make_rows(key=bytes_array(keys)), shuffle, count)
    assert found.tolist() == list(map(partition, keys))


@quick
@given(lines, separators, st.lists(parts, min_size=1, max_size=3))
def test_codes_sort_as_the_key_parts_say(keys, separator, parts):
    expected = sorted(keys)
    for part in reversed(parts):
        read = number if part.numeric else bytes
        expected.sort(key=lambda key: read(part_of(key, separator, part)), reverse=part.reverse)
    codes = order_codes(bytes_array(keys), StreamingShuffle(field_separator=separator, order_by=parts))
    assert [key for _, key in sorted(zip(codes.to_pylist(), keys, strict=True))] == expected


@quick
@given(lines, st.lists(st.sampled_from([1, 2, 8191, 8192, 8193]), min_size=1, max_size=4))
def test_bundles_hold_each_keys_lines_in_order(lines, counts):
    lines = [line for line, count in zip(lines, counts, strict=False) for _ in range(count)] + lines[:1]
    expected, found = {}, {}
    for line in lines:
        expected.setdefault(line.partition(b"\t")[0], []).append(line)
    for batch in bundles([b"\n".join(lines) + b"\n"], KeyCut()):
        for key, bundle in zip(batch.keys.to_pylist(), batch.values.to_pylist(), strict=True):
            assert len(bundle) < 17_000
            found.setdefault(key, []).extend(bundle.split(b"\n"))
    assert found == expected
