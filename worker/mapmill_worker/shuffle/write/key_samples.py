"""The map side of a total sort: a sorted run, with samples of its keys in the index."""

import numpy as np

from mapmill_common.blocks.files import BlockWriter
from mapmill_common.blocks.rows import Rows, take, with_codes
from mapmill_common.proto.blocks_pb2 import Run

# A reduce task reads a small share of each run, but in whole blocks, so a run's blocks are small.
RUN_BLOCK_BYTES = 128 << 10
SAMPLES_PER_RUN = 256
# Every reduce task holds every run's samples, so a long key gives only its beginning.
SAMPLE_BYTES = 256
_GOLDEN_RATIO = 0.618034


def write_sampled(rows: Rows, run: Run, writer: BlockWriter, task: int) -> None:
    """Each block starts with a sample, so a reader knows the one block in which a key falls."""
    blocks_before = len(writer.index.row_ends)
    # Vary the first block's size. Similar runs that were cut at the same places would give clumped samples.
    first = int((task + len(writer.index.runs)) * _GOLDEN_RATIO % 1 * len(rows) * RUN_BLOCK_BYTES / run.bytes)
    for part in (rows[:first], rows[first:]):
        writer.write(part, RUN_BLOCK_BYTES)
    bounds = [0, *(end - run.first_row for end in writer.index.row_ends[blocks_before:])]
    blocks = len(bounds) - 1
    each = max(1, SAMPLES_PER_RUN // blocks)
    places = np.interp(np.arange(blocks * each) / each, np.arange(len(bounds)), bounds)
    sampled = np.array(sorted(set(places.astype(np.int64).tolist())))
    run.sample_rows.extend(sampled.tolist())
    codes = with_codes(take(rows.drop_columns("value"), sampled))["code"]
    run.samples.extend(code[:SAMPLE_BYTES] for code in codes.to_pylist())
