"""Datasets from Python data and from text files."""

import io
import tempfile
from collections.abc import Iterable, Mapping
from typing import IO, Any, TypeVar, overload

from mapmill import plan
from mapmill.arguments import whole_number
from mapmill.dataset import Dataset
from mapmill.paths import Paths, PathsLike
from mapmill_common.errors import UsageError
from mapmill_common.pickling import collecting_needs
from mapmill_common.proto.formats_pb2 import FileFormat, SqlQuery
from mapmill_common.records.gather import gather
from mapmill_common.splits import MIN_TASKS

K = TypeVar("K")
V = TypeVar("V")

# Data inside the job goes to every task. Past this in all, it goes to a temporary file and the store.
_INLINE_BYTES = 512 << 10


def from_pairs(data: Mapping[K, V] | Iterable[tuple[K, V]], splits: int | None = None) -> Dataset[K, V]:
    """The pairs of a mapping or of an iterable, as they are now. `splits` is the number of tasks."""
    from mapmill_common.records.blocks import BlockWriter
    from mapmill_common.records.rows import from_batch

    count = 0 if splits is None else whole_number("splits", splits, least=1)
    file = _GrowingFile(_INLINE_BYTES // max(count, MIN_TASKS))
    writer = BlockWriter(file)  # type: ignore[arg-type]
    with collecting_needs() as needs:
        writer.write_in_order(map(from_batch, gather(_items(data))))
        writer.finish()
    pairs = plan.Pairs(file.content(), writer.rows, writer.logical_bytes, count, frozenset(needs.modules))
    return Dataset((plan.Branch(pairs),))


def _items(data: Any) -> Iterable[Any]:
    if hasattr(data, "items"):
        return data.items()  # type: ignore[no-any-return]
    if hasattr(data, "keys"):
        return ((key, data[key]) for key in data.keys())  # noqa: SIM118
    if isinstance(data, str | bytes) or not (isinstance(data, Iterable) or hasattr(data, "__getitem__")):
        raise UsageError(f"from_pairs takes a mapping or an iterable of pairs, not {type(data).__name__}")
    return data  # type: ignore[no-any-return]


class _GrowingFile:
    """In memory while it is small. Unlike a spooled file, it then has a name to upload it by."""

    def __init__(self, memory_bytes: int) -> None:
        self._memory_bytes = memory_bytes
        self._memory = io.BytesIO()
        self._disk: IO[bytes] | None = None

    def write(self, data: bytes) -> None:
        if self._disk is None and self._memory.tell() + len(data) > self._memory_bytes:
            self._disk = tempfile.NamedTemporaryFile(prefix="mapmill-pairs-")  # noqa: SIM115
            self._disk.write(self._memory.getvalue())
        (self._disk or self._memory).write(data)

    def content(self) -> bytes | IO[bytes]:
        if self._disk is None:
            return self._memory.getvalue()
        self._disk.flush()
        return self._disk


def read_text(paths: PathsLike, encoding: str = "utf-8") -> Dataset[str, str]:
    """`(path, line)` for each line, without its line end."""
    return file_dataset(paths, FileFormat(text={}, encoding=encoding))


@overload
def read_files(paths: PathsLike, encoding: None = None) -> Dataset[str, bytes]: ...
@overload
def read_files(paths: PathsLike, encoding: str) -> Dataset[str, str]: ...
def read_files(paths: PathsLike, encoding: str | None = None) -> Dataset[str, Any]:
    """`(path, whole content)` for each file: bytes, or text when an encoding is given."""
    return file_dataset(paths, FileFormat(whole={}, encoding=encoding))


def file_dataset(paths: PathsLike, file_format: FileFormat) -> Dataset[str, Any]:
    try:
        "".encode(file_format.encoding or "utf-8")  # Unlike a look-up, this refuses codecs such as base64.
    except LookupError:
        raise UsageError(f"encoding={file_format.encoding!r} is not an encoding that Python knows") from None
    source = plan.Files(Paths(paths), file_format)
    return Dataset((plan.Branch(source, plain_records=not file_format.HasField("whole")),))


def query_dataset(query: SqlQuery) -> Dataset[None, dict[str, Any]]:
    return Dataset((plan.Branch(plan.Query(query), plain_records=True),))
