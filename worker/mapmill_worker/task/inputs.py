"""A task's input as batches: from users' files, from stored pairs, or from a shuffle."""

from bisect import bisect_right
from collections.abc import Iterator

from mapmill_common.blocks.rows import to_batch
from mapmill_common.encoding.batch import Batch, Origin, Repeated
from mapmill_common.errors import InputError
from mapmill_common.proto.task_pb2 import RowRange
from mapmill_worker.attempt import Attempt
from mapmill_worker.formats.readers import range_reader
from mapmill_worker.input_files import shown_name
from mapmill_worker.shuffle.read.partition import read_partition


def read_input(attempt: Attempt) -> Iterator[Batch]:
    """If the stage starts with a user's reducer, each value is the sequence of one key's values."""
    if attempt.task.HasField("partition"):
        yield from read_partition(attempt)
    if attempt.task.HasField("files"):
        yield from _file_ranges(attempt)
    for row_range in attempt.task.rows.ranges:
        yield from _row_range(row_range, attempt)


def _file_ranges(attempt: Attempt) -> Iterator[Batch]:
    file_format = attempt.plan.stage.files.format
    read = range_reader(file_format, attempt.skip if attempt.plan.options.skip_bad_records else None)
    for part in attempt.task.files.ranges:
        file, start = part.file, part.start
        name, records = shown_name(file), 0
        try:
            with attempt.files.open(file) as content:
                for values in read(content, part):
                    origin = Origin(file, file_format, start, records)
                    records += len(values)
                    yield Batch(Repeated([name] * len(values)), values, origin)
        except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
            raise InputError(f"cannot read {name}: {error.strerror or error}") from None
        except MemoryError as error:
            error.add_note(f"It happened while {name} was read.")
            raise
        finally:
            attempt.stats.records_read += records
            attempt.stats.bytes_read += part.end - start


def _row_range(part: RowRange, attempt: Attempt) -> Iterator[Batch]:
    reader = attempt.open_blocks(part.blob)
    origins, source = reader.index.origins, reader.index.origin_files
    row = part.start
    for rows in attempt.counted(reader.rows(part.start, part.end)):
        if not origins:
            yield to_batch(rows)
        while origins and len(rows):
            following = bisect_right(origins, row, key=lambda origin: origin.row)
            count = min(len(rows), origins[following].row - row) if following < len(origins) else len(rows)
            mark = origins[following - 1]
            origin = Origin(source.files[mark.file], source.format, mark.start, mark.record + row - mark.row)
            yield Batch(Repeated([shown_name(origin.file)] * count), rows["value"][:count], origin)
            rows, row = rows[count:], row + count
