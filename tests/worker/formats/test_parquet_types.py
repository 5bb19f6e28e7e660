"""Any type that Parquet holds reads as pyarrow reads it, or is refused with its file and column."""

import io
import random
from collections import Counter
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mapmill_common.blocks.files import BlockReader, BlockWriter
from mapmill_common.blocks.rows import for_shuffle, to_batch, windows
from mapmill_common.encoding.batch import Batch, Origin
from mapmill_common.encoding.columns import to_python
from mapmill_common.errors import InputError, OutputError
from mapmill_common.proto.job_pb2 import InputFile
from mapmill_common.values.unfit_origin import locating_unfit_values
from mapmill_worker.shuffle.sort.in_memory import sort_rows
from tests.worker.formats.arrow_values import column
from tests.worker.formats.files import PARQUET, read_range, write_batches, write_values

ROWS = 7
FILE = InputFile(name=b"t.parquet")


def random_file(seed):
    """A file, and its table as pyarrow reads it. None if pyarrow cannot write the type or read it back."""
    dice, file = random.Random(seed), io.BytesIO()
    table = pa.table({"n": range(ROWS), "odd": column(dice, ROWS, extreme=seed % 2)})
    try:
        pq.write_table(
            table,
            file,
            row_group_size=dice.choice([3, ROWS]),
            data_page_version=dice.choice(["1.0", "2.0"]),
            use_dictionary=dice.random() < 0.7,
            store_schema=dice.random() < 0.8,
            store_decimal_as_integer=dice.random() < 0.5,
        )
        return file, pq.read_table(file)
    except (pa.ArrowException, OSError):
        return None


def batches_in(file):
    for values in read_range(file, PARQUET, name="t.parquet"):
        yield Batch([-n for n in values.field("n").to_pylist()], values, Origin(FILE, PARQUET, 0, 0))


def as_objects(batches):
    with locating_unfit_values(batches) as watched:
        return [row for batch in watched for row in to_python(batch.values)]


def shuffled(batches):
    """The batches after a shuffle's sort, write and read. Their keys reverse the order."""
    writer = BlockWriter(out := io.BytesIO())
    writer.write_in_order(map(sort_rows, windows(map(for_shuffle, batches), 1 << 20)))
    data = out.getvalue()
    reader = BlockReader(lambda start, size: data[start:][:size], "blocks", writer.index)
    return map(to_batch, reader.rows(0, writer.rows))


def outcome(file, table):
    try:
        expected = table.to_pylist()
    except (OverflowError, ValueError):
        with pytest.raises(InputError, match=r"^t\.parquet: column 'odd' holds"):
            as_objects(batches_in(file))
        return "refused"
    assert repr(as_objects(batches_in(file))) == repr(expected)
    assert repr(as_objects(shuffled(batches_in(file)))) == repr(expected[::-1])
    return "same"


def rewritten(file, table, kind):
    """Writers take Arrow's values directly. They must give what they give for the same Python values."""
    try:
        data = write_batches(list(batches_in(file)), kind, omit_keys=True)
    except (InputError, OutputError) as error:
        assert "column 'odd" in str(error)
        return "refused"
    try:
        rows = table.to_pylist()
    except (OverflowError, ValueError):
        return "beyond Python"
    assert data == write_values(rows, kind)
    return "same"


def outcomes_of(check, seeds):
    outcomes = Counter()
    for seed in seeds:
        try:
            made = random_file(seed)
            outcomes[check(*made) if made else "not in Parquet"] += 1
        except BaseException as error:
            error.add_note(f"seed {seed}")
            raise
    return outcomes


@pytest.mark.parametrize("kind", ["CSV", "JSONL", "PARQUET"])
def test_any_type_is_written_as_its_values_are_or_is_refused_by_name(kind):
    outcomes = outcomes_of(partial(rewritten, kind=kind), range(120))
    assert outcomes["same"] > 50 and outcomes["refused"] and outcomes["beyond Python"]


def test_a_list_of_views_of_an_extension_type_is_read():
    items = pa.ExtensionArray.from_storage(pa.bool8(), pa.array([1, 0], pa.int8()))
    views = pa.ListViewArray.from_arrays([0, 1], [1, 1], pa.StructArray.from_arrays([items], ["a"]))
    lists = pa.ListArray.from_arrays([0, 2, 2], views, mask=pa.array([False, True]))
    assert to_python(lists[:1]) == [[[{"a": True}], [{"a": False}]]]
    assert to_python(lists[1:]) == [None]  # pyarrow cannot make an empty array of this type.


def test_any_type_reads_as_pyarrow_reads_it_or_is_refused_by_name():
    outcomes = outcomes_of(outcome, range(400))
    assert outcomes["same"] > 250 and outcomes["refused"] > 20
