"""What pyarrow decodes at once stays small, wherever in a file its bytes lie."""

import io
import random
from itertools import pairwise, takewhile
from operator import eq

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mapmill_common.encoding.batch import BATCH_BYTES
from mapmill_common.encoding.columns import encode
from mapmill_worker.formats.parquet import batch_sizes
from mapmill_worker.formats.parquet.batches import ParquetFile
from mapmill_worker.formats.parquet.encodings import longest_entry, prefix_lengths, row_starts
from mapmill_worker.formats.parquet.pages import Chunk
from tests.worker.formats.files import PARQUET, parquet, read_range

# The tests scale the target size of a batch down, so that small files show what large ones would.
AIM = 16 << 10
LARGE = "x" * 4000
SMALL_PAGES = {"data_page_size": AIM, "write_batch_size": 4}
DELTAS = {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"}
VERSIONS = pytest.mark.parametrize("version", ["1.0", "2.0"])


@pytest.fixture
def small_aim(monkeypatch):
    monkeypatch.setattr(batch_sizes, "BATCH_BYTES", AIM)
    monkeypatch.setattr(batch_sizes, "_STRETCH_BYTES", 16 * AIM)


def stored(column, **options):
    return io.BytesIO(parquet({"a": column}, **options))


def reads(file):
    opened = ParquetFile(file)
    return [batch["a"] for batch in opened.batches(opened.leaves(["a"]))]


def first_chunk(file):
    metadata = pq.read_metadata(file)
    return Chunk(file, metadata.row_group(0).column(0), metadata.schema.column(0))


UNEVEN = {
    "one value after nulls": ([None] * 5000 + [LARGE] * 1000, {}),
    "one value after many short ones": ([str(n) for n in range(5000)] + [LARGE] * 1000, {}),
    "different values": (["s"] * 50_000 + [f"{n}{LARGE}" for n in range(500)], SMALL_PAGES),
    "past a full dictionary": (
        ["s"] * 50_000 + [f"{n}{LARGE}" for n in range(500)],
        {**SMALL_PAGES, "dictionary_pagesize_limit": AIM},
    ),
    "shared beginnings": ([""] * 5000 + [f"{LARGE}{n}" for n in range(1000)], DELTAS),
    "in a struct": ([None] * 5000 + [{"b": LARGE}] * 1000, {}),
    "long lists of one number": ([[]] * 10_000 + [[0] * 2000] * 200, {}),
    "long lists in small pages": ([[1]] * 30_000 + [list(range(2000))] * 200, SMALL_PAGES),
    "lists of lists": ([None] * 10_000 + [[[LARGE] * 2] * 2] * 300, {}),
    "categories": (pa.array([None] * 5000 + [LARGE] * 1000).dictionary_encode(), {}),
}


@VERSIONS
@pytest.mark.parametrize(("values", "options"), UNEVEN.values(), ids=UNEVEN)
def test_large_values_after_small_ones_are_decoded_a_few_at_a_time(small_aim, values, options, version):
    column = pa.array(values)
    found = list(map(encode, reads(stored(column, data_page_version=version, **options))))
    assert max(part.nbytes for part in found) < 40 * AIM < encode(column).nbytes / 3
    assert pa.concat_arrays(found) == encode(column)


@pytest.mark.parametrize("codec", ["none", "snappy", "gzip", "brotli", "lz4", "zstd"])
@pytest.mark.parametrize("options", [{}, {"use_dictionary": False}, DELTAS], ids=str)
def test_ordinary_text_is_read_in_long_batches(codec, options):
    file = stored([f"name {n % 3000}" for n in range(20_000)], compression=codec, **options)
    assert len(reads(file)) == 1


def test_even_lists_are_read_evenly_with_few_pages_counted(small_aim, monkeypatch):
    file = stored([list(range(n, n + 50)) for n in range(5000)], use_dictionary=False, **SMALL_PAGES)
    counted = []
    monkeypatch.setattr(batch_sizes, "row_starts", lambda *given: counted.append(1) or row_starts(*given))
    assert set(map(len, reads(file)[:-1])) == {40, 41}
    assert 0 < len(counted) < len(list(first_chunk(file).pages())) / 4


def test_the_reader_gives_batches_of_one_size_whatever_was_decoded_at_once():
    file = stored(["s"] * 30_000 + ["x" * 100_000] * 300)
    sizes = [column.nbytes for column in read_range(file, PARQUET)]
    assert sum(sizes) > 30_000_000
    assert max(sizes) < 3 * BATCH_BYTES and len(sizes) < 50


def test_pages_that_cannot_be_measured_are_read_a_few_rows_at_a_time(monkeypatch):
    monkeypatch.setattr("mapmill_worker.formats.parquet.pages._CODECS", {"SNAPPY": "unknown"})
    assert list(map(len, reads(stored([str(n) for n in range(640)])))) == [64] * 10


@pytest.mark.parametrize("alphabet", [b"abc", b"\0\1"])
def test_the_longest_entry_of_a_dictionary(alphabet):
    dice = random.Random(1)
    for longest in 20, 256, 70_000:
        values = [bytes(dice.choices(alphabet, k=dice.randrange(20))) for _ in range(2000)]
        values.insert(dice.randrange(2000), alphabet[:1] * longest)
        chunk = first_chunk(stored(values))
        page = next(chunk.pages())
        assert longest_entry(chunk.parts(page)[1], page.values) == longest


@VERSIONS
@pytest.mark.parametrize("count", [1, 2, 33, 129, 1000])
def test_the_prefixes_of_delta_encoded_text(count, version):
    dice = random.Random(count)
    values = ["x" * dice.choice([0, 3, 9, 700]) + str(n) for n in range(count)]
    chunk = first_chunk(stored([None, *values], data_page_version=version, **DELTAS))
    (page,) = chunk.pages()
    expected = [sum(takewhile(bool, map(eq, *pair))) for pair in pairwise(["", *values])]
    assert prefix_lengths(chunk.parts(page)[1]).tolist() == expected


@VERSIONS
@pytest.mark.parametrize("depth", [1, 2, 4])
def test_the_rows_in_pages_of_lists(depth, version):
    dice = random.Random(depth)

    def nested(levels):
        return [nested(levels - 1) for _ in range(dice.choice([0, 1, 1, 2, 12]))] if levels else 0

    chunk = first_chunk(stored([nested(depth) for _ in range(300)] + [[]] * 50, data_page_version=version))
    pages = [page for page in chunk.pages() if not page.is_dictionary]
    runs = [run for page in pages for run in row_starts(chunk.parts(page)[0], page.values, depth)]
    assert np.sum(runs, axis=0).tolist() == [chunk.metadata.num_values, 350]
