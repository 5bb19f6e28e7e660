"""A command's lines on their way into a shuffle.

No reducer needs its lines one by one, so the lines of one key travel as one value, a bundle. Partitioning,
sorting and merging then cost time for each bundle, and not for each line. Mappers tend to print the same
lines over and over, so only the distinct ones are cut into keys.
"""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mapmill_common.encoding.batch import Batch
from mapmill_common.encoding.buffers import Numbers, bytes_scalar, from_numpy, to_numpy, to_offsets
from mapmill_common.proto.streaming_pb2 import KeyCut
from mapmill_worker.formats.text.reader import byte_lines, ended_lines
from mapmill_worker.shuffle.sort.in_memory import integer_order
from mapmill_worker.streaming.fields import keyed

# A merge holds a row of every run, so a key with very many lines gets several bundles.
_BUNDLE_BYTES = 16 << 10
# A larger window gives fewer bundles, but one of distinct lines is held several times over.
_WINDOW_BYTES = 20 << 20


def bundles(blocks: Iterable[bytes], cut: KeyCut) -> Iterator[Batch]:
    for window in _windows(blocks):
        encoded = window.dictionary_encode()
        distinct = keyed(byte_lines(to_offsets(encoded.dictionary)[0].tobytes()), cut)
        line_numbers = to_numpy(encoded.indices)
        keys = distinct.keys.dictionary_encode()
        if len(keys.dictionary) == len(distinct):
            yield _repeated(distinct, np.bincount(line_numbers))
        else:
            key_numbers = to_numpy(keys.indices)[line_numbers].astype(np.int64)
            lines = distinct.values.take(from_numpy(line_numbers[integer_order(key_numbers)]))
            yield _joined(keys.dictionary, lines, np.bincount(key_numbers).cumsum())


def _windows(blocks: Iterable[bytes]) -> Iterator[pa.Array]:
    held: list[pa.Array] = []
    for block in blocks:
        held.append(ended_lines(block))
        if sum(lines.nbytes for lines in held) >= _WINDOW_BYTES:
            window, held = pa.concat_arrays(held), []
            yield window
    if held:
        yield pa.concat_arrays(held)


def _repeated(distinct: Batch, counts: Numbers) -> Batch:
    """Bundles for the case where each key has one distinct line, which occurs `counts` times."""
    if counts.max() == 1:
        return distinct
    most = np.maximum(_BUNDLE_BYTES // (to_numpy(pc.binary_length(distinct.values)) + 1), 1)
    bundle_counts = -(-counts // most)
    rows = np.repeat(np.arange(len(counts)), bundle_counts)
    repeats = most[rows]
    repeats[bundle_counts.cumsum() - 1] = (counts - 1) % most + 1
    lines, nothing = distinct.values.take(from_numpy(rows)), bytes_scalar(b"")
    ended = pc.binary_join_element_wise(lines, bytes_scalar(b"\n"), nothing)
    values = pc.binary_join_element_wise(pc.binary_repeat(ended, from_numpy(repeats - 1)), lines, nothing)
    return Batch(distinct.keys.take(from_numpy(rows)), values)


def _joined(keys: pa.Array, lines: pa.Array, key_ends: Numbers) -> Batch:
    """Bundle lines that are ordered by key. `key_ends` says where each key's lines end."""
    sizes = to_offsets(lines)[1] + np.arange(len(lines) + 1)
    size_ends = sizes.searchsorted(np.arange(_BUNDLE_BYTES, sizes[-1], _BUNDLE_BYTES))
    # Not np.union1d, which hashes; a stable sort only merges these two sorted runs.
    bounds = np.sort(np.concatenate([[0], key_ends, size_ends]), kind="stable")
    bounds = bounds[np.diff(bounds, prepend=-1) > 0]
    return Batch(
        keys.take(from_numpy(key_ends.searchsorted(bounds[1:]))),
        pc.binary_join(pa.LargeListArray.from_arrays(from_numpy(bounds), lines), bytes_scalar(b"\n")),
    )
