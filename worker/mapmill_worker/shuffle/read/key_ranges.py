"""The reduce side of a total sort: one key range from every sorted run.

Every task works out the same boundaries from the samples in the runs' indexes, so the data is written and
read only once and the master never sees a key. A boundary is a key with a position, which lets it fall
among equal keys.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from itertools import accumulate, pairwise
from typing import NamedTuple

from mapmill_common.blocks.files import BlockReader
from mapmill_common.blocks.rows import Rows, compared, has_codes
from mapmill_common.encoding.sort_keys import key_codes, string_in
from mapmill_common.proto.blocks_pb2 import Run
from mapmill_worker.attempt import Attempt
from mapmill_worker.shuffle.read.buckets import detached, map_runs
from mapmill_worker.shuffle.write.key_samples import SAMPLE_BYTES, SAMPLES_PER_RUN

# Enough for even ranges, however many runs there are.
_SAMPLES_PER_RANGE = 512
_BEFORE_ALL_RUNS = -1


class Boundary(NamedTuple):
    code: bytes
    run: int
    row: int


# The boundaries that were last worked out, and for which input.
_known: tuple[object, list[Boundary]] = (None, [])


def range_rows(attempt: Attempt) -> Iterator[Rows]:
    task = attempt.task.attempt.task
    boundaries = _boundaries(attempt)
    low = boundaries[task - 1] if 0 < task <= len(boundaries) else None
    high = boundaries[task] if task < len(boundaries) else None
    for number, (reader, run) in enumerate(map_runs(attempt.task.partition.inputs, attempt)):
        yield from attempt.counted(detached(_between(low, high, number, reader, run)))


def _between(
    low: Boundary | None, high: Boundary | None, number: int, reader: BlockReader, run: Run
) -> Iterator[Rows]:
    row, last_start = _bracket(low, number, run) if low else (0, 0)
    first_end, last_end = _bracket(high, number, run) if high else (run.rows, run.rows)
    for rows in reader.rows(run.first_row + row, run.first_row + last_end):
        start = _place_in_rows(low, number, rows) if low and row < last_start else 0
        row += len(rows)
        end = _place_in_rows(high, number, rows) if high and row > first_end else len(rows)
        if start < end:
            yield rows.slice(start, end - start)


def _boundaries(attempt: Attempt) -> list[Boundary]:
    global _known
    ranges, inputs = attempt.plan.task_count, attempt.task.partition.inputs
    identity = attempt.plan.folder, ranges, list(inputs)
    if (known := _known)[0] == identity:
        return known[1]
    maps = sum(len(outputs.attempts) - outputs.attempts[:].count(0) for outputs in inputs)
    stride = max(1, maps * SAMPLES_PER_RUN // (ranges * _SAMPLES_PER_RANGE))
    samples: list[tuple[Boundary, float]] = []
    for number, (_, run) in enumerate(map_runs(inputs, attempt)):
        # Each run starts elsewhere and gives at least one sample, so that none is left out.
        chosen = range(number % min(stride, len(run.samples)), len(run.samples), stride)
        rows = run.sample_rows[chosen.start :: stride]
        # A sample stands for the rows that are nearer to it than to any other.
        edges = [0, *((row + following + 1) / 2 for row, following in pairwise(rows)), run.rows]
        sizes = ((end - start) * run.bytes / run.rows for start, end in pairwise(edges))
        samples += zip((_sampled(run, number, i) for i in chosen), sizes, strict=True)
    samples.sort()
    before = [0.0, *accumulate(size for _, size in samples)]
    places = (bisect_left(before, before[-1] * cut / ranges, hi=len(samples) - 1) for cut in range(1, ranges))
    boundaries = [samples[place][0] for place in places] if samples else []
    _known = identity, boundaries
    return boundaries


def _sampled(run: Run, number: int, sample: int) -> Boundary:
    """A sample as a boundary. A code that may be truncated sorts before every key that begins with it."""
    code = run.samples[sample]
    if len(code) == SAMPLE_BYTES:
        return Boundary(code, _BEFORE_ALL_RUNS, 0)
    return Boundary(code, number, run.sample_rows[sample])


def _bracket(boundary: Boundary, number: int, run: Run) -> tuple[int, int]:
    """The first and the last row of this run at which the boundary may fall."""
    if number == boundary.run:
        return boundary.row, boundary.row
    sample = _search(boundary, number)(run.samples, boundary.code)
    if not sample:
        return 0, 0
    return run.sample_rows[sample - 1], run.sample_rows[sample] if sample < len(run.samples) else run.rows


def _search(boundary: Boundary, number: int) -> Callable[..., int]:
    """Equal keys of earlier runs stand before the boundary, and those of later runs after it."""
    return bisect_right if number < boundary.run else bisect_left


def _place_in_rows(boundary: Boundary, number: int, rows: Rows) -> int:
    """The boundary's row. Every task calls this for every run, so it avoids Arrow scalars and NumPy."""
    keys, wanted = compared(rows), boundary.code
    if not has_codes(rows):
        plain = None if boundary.run == _BEFORE_ALL_RUNS else string_in(wanted, keys.type)
        keys, wanted = (key_codes(keys), wanted) if plain is None else (keys, plain)
    _, offsets_buffer, data_buffer = keys.buffers()
    offsets, data = memoryview(offsets_buffer).cast("q")[keys.offset :], memoryview(data_buffer or b"")
    return _search(boundary, number)(
        range(len(keys)), wanted, key=lambda row: data[offsets[row] : offsets[row + 1]].tobytes()
    )
