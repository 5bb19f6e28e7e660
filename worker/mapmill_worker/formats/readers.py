"""The records of a file, in any format."""

import os
from abc import ABC, abstractmethod
from array import array
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import BinaryIO, cast

from mapmill_common.encoding.batch import BATCH_ROWS, Column, Origin
from mapmill_common.errors import InputError
from mapmill_common.proto.formats_pb2 import FileFormat
from mapmill_common.proto.task_pb2 import FileRange, SkippedRecord
from mapmill_common.splits import name_of
from mapmill_worker.formats.file_range import FileSource
from mapmill_worker.sources_and_sinks import SOURCES, class_in


class Reader(ABC):
    @abstractmethod
    def read(self, source: FileSource) -> Iterator[Column]: ...

    def record_lines(self, source: FileSource) -> Iterator[int]:
        """The line on which each record of `read` starts, if the format has lines. This may be slow."""
        return iter(())


def range_reader(
    file_format: FileFormat, skip: Callable[[SkippedRecord], None] | None
) -> Callable[[BinaryIO, FileRange], Iterator[Column]]:
    """A function that reads the records starting in a range. A malformed one raises, or goes to `skip`."""
    read = _reader(file_format).read
    return lambda file, part: read(
        FileSource(file, name_of(part.file), file_format, part.start, part.end, skip)
    )


# The lines that were last worked out, so that skipping many records does not read the file for each.
_known: tuple[Origin, "array[int]"] | None = None


def line_of(file: BinaryIO, origin: Origin) -> int | None:
    """The line of a record, from 1, where its format has lines. The file's position is kept."""
    global _known
    if known := _known:
        first, lines = known
        if first[:3] == origin[:3] and origin.file.version and 0 <= origin.record - first.record < len(lines):
            return lines[origin.record - first.record]
    position = file.tell()
    size = file.seek(0, os.SEEK_END)
    source = FileSource(
        file, name_of(origin.file), origin.format, origin.start, size, skip=lambda record: None
    )
    lines = array("q")
    with suppress(InputError):  # The file may be damaged further on.
        for line in islice(
            _reader(origin.format).record_lines(source), origin.record, origin.record + BATCH_ROWS
        ):
            lines.append(line)
    file.seek(position)
    _known = origin, lines
    return lines[0] if lines else None


def _reader(file_format: FileFormat) -> Reader:
    return cast(Reader, class_in(SOURCES, file_format.WhichOneof("kind") or "text")())
