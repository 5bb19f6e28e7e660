"""The readers and writers on bytes in memory, with no cluster."""

import io
import re
import tracemalloc
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mapmill_common.encoding.batch import Batch, Origin
from mapmill_common.encoding.columns import to_python
from mapmill_common.errors import InputError
from mapmill_common.proto.formats_pb2 import CsvFormat, FileFormat, JsonlFormat, ParquetFormat, PartFormat
from mapmill_common.proto.job_pb2 import InputFile
from mapmill_common.proto.task_pb2 import FileRange
from mapmill_worker.formats.readers import line_of, range_reader
from mapmill_worker.formats.writers import writer_class
from mapmill_worker.task.outputs import sink_schema

TEXT = FileFormat()
JSONL = FileFormat(jsonl=JsonlFormat())
JSON = FileFormat(json={})
PARQUET = FileFormat(parquet=ParquetFormat())


def csv_format(encoding="", **options):
    return FileFormat(csv=CsvFormat(**{"quote": '"', **options}), encoding=encoding)


def limited(file_format, size):
    other = FileFormat(max_record_size=size)
    other.MergeFrom(file_format)
    return other


def read(data, file_format=TEXT, name="in", split_size=None, skipped=None):
    """Read the data both as an open file and as a small file in memory, and check that the two agree."""
    skipped_too = None if skipped is None else []
    try:
        at_once = _read(io.BytesIO(data), data, file_format, name, split_size, skipped_too)
    except InputError as error:
        with pytest.raises(InputError, match=re.escape(str(error))):
            _read(io.BufferedReader(io.BytesIO(data)), data, file_format, name, split_size, skipped)
        raise
    records = _read(io.BufferedReader(io.BytesIO(data)), data, file_format, name, split_size, skipped)
    assert repr(records) == repr(at_once)
    assert not skipped_too or skipped[-len(skipped_too) :] == skipped_too
    return records


def _read(file, data, file_format, name, split_size, skipped):
    size, records = split_size or len(data) or 1, []
    for start in range(0, len(data) or 1, size):
        for column in read_range(file, file_format, start, min(start + size, len(data)), name, skipped):
            records += to_python(column)
    assert not file.closed
    return records


def read_range(data, file_format, start=0, end=None, name="in", skipped=None):
    """The reader's own batches, for one range of some bytes or of an open file."""
    file = io.BytesIO(data) if isinstance(data, bytes) else data
    end = len(file.getvalue()) if end is None else end
    part = FileRange(file=InputFile(name=name.encode()), start=start, end=end)
    return range_reader(file_format, None if skipped is None else skipped.append)(file, part)


def with_peak_bytes(function):
    """The function's result, and the most memory that Python allocated while it ran."""
    tracemalloc.start()
    try:
        return function(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def parquet(columns, **options):
    out = io.BytesIO()
    pq.write_table(pa.table(columns), out, **options)
    return out.getvalue()


def line(data, file_format, record, start=0, name="in"):
    return line_of(io.BytesIO(data), Origin(InputFile(name=name.encode()), file_format, start, record))


def batches_of(pairs, size=None, form=list):
    size = size or len(pairs) or 1
    cuts = (pairs[at : at + size] for at in range(0, len(pairs), size))
    return [Batch(form([key for key, _ in cut]), form([value for _, value in cut])) for cut in cuts]


def summaries_of(batches, target):
    """The schema summaries, as if each batch came from a task of its own."""
    summaries = []
    for batch in batches:
        description = (
            writer_class(target)(target).schema() if isinstance(target, PartFormat) else sink_schema(target)
        )
        description.add(batch)
        summaries.append(description.summary())
    return list(dict.fromkeys(summaries))


def write(pairs, kind, size=None, form=list, warnings=None, **options):
    return write_batches(batches_of(pairs, size, form), kind, warnings, **options)


def write_batches(batches, kind, warnings=None, **options):
    part_format, out = PartFormat(kind=kind, **options), io.BytesIO()
    summaries = summaries_of(batches, part_format) if kind in ("CSV", "PARQUET") else []
    writer = writer_class(part_format)(part_format, summaries, Counter() if warnings is None else warnings)
    writer.write_part(batches, out)
    return out.getvalue()


def write_values(values, kind, **options):
    return write([(None, value) for value in values], kind, omit_keys=True, **options)
