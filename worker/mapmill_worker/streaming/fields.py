"""Fields of lines of bytes, for a whole column at once."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mapmill_common.encoding.batch import Batch
from mapmill_common.encoding.buffers import Numbers, bytes_scalar, from_numpy, from_offsets, to_offsets
from mapmill_common.proto.streaming_pb2 import KeyCut, KeyPart

TAB = b"\t"


class Fields:
    """Positions count from the start of `data`, which holds all the lines back to back."""

    def __init__(self, lines: pa.Array, separator: bytes) -> None:
        self.data, offsets = to_offsets(lines)
        self.starts, self.ends = offsets[:-1], offsets[1:]
        self._width = len(separator)
        if self._width == 1:
            marks = np.flatnonzero(self.data == separator[0])
        else:
            # No line holds a line end, so one can stand for each separator while all else keeps its place.
            marked = pc.replace_substring(lines, separator, b"\n".ljust(self._width))
            marks = np.flatnonzero(to_offsets(marked)[0] == ord("\n"))
        one_each = len(marks) == len(lines) and (marks >= self.starts).all() and (marks < self.ends).all()
        self._marks_before = np.arange(len(offsets)) if one_each else marks.searchsorted(offsets)
        self._marks = np.append(marks, len(self.data))

    def end_of(self, field: int) -> Numbers:
        """Where this field ends in each line, or where the line ends if it has no more fields."""
        ends: Numbers = self._marks.take(self._marks_before[:-1] + (field - 1), mode="clip")
        return np.minimum(ends, self.ends, out=ends)

    def start_of(self, field: int) -> Numbers:
        return self.starts if field <= 1 else np.minimum(self.end_of(field - 1) + self._width, self.ends)

    def span_of(self, part: KeyPart) -> tuple[Numbers, Numbers]:
        starts = np.minimum(self.start_of(part.first_field) + max(0, part.first_byte - 1), self.ends)
        if not part.last_field:
            return starts, self.ends
        if part.last_byte:
            return starts, np.clip(self.start_of(part.last_field) + part.last_byte, starts, self.ends)
        return starts, np.maximum(self.end_of(part.last_field), starts)

    def between(self, starts: Numbers, ends: Numbers) -> pa.Array:
        """One span of each line: the even items of an array in which spans and gaps alternate."""
        offsets = np.empty(2 * len(starts), np.int64)
        offsets[0::2], offsets[1::2] = starts, ends
        return from_offsets(self.data, offsets).take(from_numpy(np.arange(0, len(offsets), 2)))


def keyed(lines: pa.Array, cut: KeyCut) -> Batch:
    separator, count = cut.separator or TAB, cut.fields or 1
    fields = Fields(lines, separator)
    key_ends = fields.end_of(count)
    keys = fields.between(fields.starts, key_ends)
    if cut.HasField("joiner") and (cut.joiner != separator or (key_ends == fields.ends).any()):
        rests = fields.between(fields.start_of(count + 1), fields.ends)
        lines = pc.binary_join_element_wise(keys, rests, bytes_scalar(cut.joiner))
    return Batch(keys, lines)
