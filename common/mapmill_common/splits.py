"""Rules for cutting files that the client, the master and the workers must agree on."""

import codecs
import os

from mapmill_common.proto.formats_pb2 import FileFormat
from mapmill_common.proto.job_pb2 import InputFile

MIN_TASKS = 16
"""Even a small input is cut this finely, because the function may be the slow part."""
TASK_BYTES = 16 << 20
ENOUGH_TASKS = 64
"""Each reduce task reads from every map task, so past this many tasks, splits grow to LARGE_TASK_BYTES."""
LARGE_TASK_BYTES = 64 << 20
MANY_TASKS = 50_000
"""Past this many tasks, splits grow without limit."""

_COMPRESSION = {b".gz": "gzip", b".bz2": "bz2", b".xz": "xz", b".zst": "zstd"}
COMPRESSED_ENDINGS = tuple(_COMPRESSION)
# Codecs with no state, in which the bytes of LF and CR stand for nothing else.
_LINE_SAFE = ("utf-8", "ascii", "iso8859-", "cp125", "cp437", "cp850", "koi8-", "mac-")


def default_split_size(total_bytes: int) -> int:
    size = min(-(-total_bytes // MIN_TASKS), task_bytes(total_bytes))
    return max(size, total_bytes // MANY_TASKS, 1)


def task_bytes(total_bytes: int) -> int:
    return max(TASK_BYTES, min(-(-total_bytes // ENOUGH_TASKS), LARGE_TASK_BYTES))


def name_of(file: InputFile) -> bytes:
    return file.name or file.location.encode()


def compression_of(name: bytes) -> str | None:
    if not name[-4:].lower().endswith(COMPRESSED_ENDINGS):
        return None
    return _COMPRESSION.get(os.path.splitext(name)[1].lower())


def can_cut(name: bytes, file_format: FileFormat) -> bool:
    """Whether a task can read any byte range of this file. It is never decided from the content."""
    kind = file_format.WhichOneof("kind") or "text"
    if compression_of(name) or kind not in ("text", "jsonl"):
        return False
    return codecs.lookup(file_format.encoding or "utf-8").name.startswith(_LINE_SAFE)
