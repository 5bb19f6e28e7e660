"""Datasets from Python data and from text files."""

from collections.abc import Iterable, Mapping
from contextlib import closing
from typing import Any, TypeVar, overload

from mapmill.arguments import pairs_in, text_encoding, whole_number
from mapmill.capture.lineage import Lineage
from mapmill.capture.modules import snapshot
from mapmill.dataset import Dataset
from mapmill.paths.expansion import Paths, PathsLike
from mapmill.planning import nodes
from mapmill.planning.pairs_file import GrowingFile
from mapmill_common.capture.ownership import forget_libraries
from mapmill_common.encoding.gather import gather
from mapmill_common.pickling import collecting_needs
from mapmill_common.proto.formats_pb2 import FileFormat
from mapmill_common.splits import MIN_TASKS

K = TypeVar("K")
V = TypeVar("V")

# Small data travels inside the job, so every task gets a copy. If the copies would exceed this size in
# all, the data goes through a temporary file to the store instead.
_INLINE_BYTES = 512 << 10


def from_pairs(data: Mapping[K, V] | Iterable[tuple[K, V]], splits: int | None = None) -> Dataset[K, V]:
    """The pairs of a mapping or of an iterable, as they are now. `splits` is the number of tasks."""
    from mapmill_common.blocks.files import BlockWriter
    from mapmill_common.blocks.rows import from_batch

    count = 0 if splits is None else whole_number("splits", splits, least=1)
    file = GrowingFile(_INLINE_BYTES // max(count, MIN_TASKS))
    writer = BlockWriter(file)  # type: ignore[arg-type]
    forget_libraries()
    with closing(file), collecting_needs() as needs:
        writer.write_in_order(map(from_batch, gather(pairs_in(data))))
        writer.finish()
    pairs = nodes.Pairs(file.content(), writer.rows, writer.logical_bytes, count)
    return Dataset(nodes.Plan(pairs, Lineage(snapshot(needs.modules), needs.own_classes)))


def read_text(paths: PathsLike, encoding: str = "utf-8") -> Dataset[str, str]:
    """`(path, line)` for each line, without its line end."""
    return file_dataset(paths, FileFormat(text={}, encoding=text_encoding(encoding)))


@overload
def read_files(paths: PathsLike, encoding: None = None) -> Dataset[str, bytes]: ...
@overload
def read_files(paths: PathsLike, encoding: str) -> Dataset[str, str]: ...
def read_files(paths: PathsLike, encoding: str | None = None) -> Dataset[str, Any]:
    """`(path, whole content)` for each file: bytes, or text when an encoding is given."""
    return file_dataset(paths, FileFormat(whole={}, encoding=text_encoding(encoding)))


def file_dataset(paths: PathsLike, file_format: FileFormat) -> Dataset[str, Any]:
    whole = file_format.HasField("whole")
    source = nodes.Files(Paths(paths, any_table=whole), file_format)
    return Dataset(nodes.Plan(source, plain_records=not whole))
