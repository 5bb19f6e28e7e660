"""The reduce side of a total sort: one key range from every sorted run.

Every task works out the same boundaries from the samples in the runs' indexes, so the data is written and
read only once and the master never sees a key. A boundary is a key with a position, which lets it fall
among equal keys.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from mapmill_common.proto.blocks_pb2 import Run
from mapmill_common.records.blocks import BlockReader
from mapmill_common.records.rows import Rows, concat, with_codes
from mapmill_worker.attempt import Attempt
from mapmill_worker.shuffle.reading import map_outputs

# Enough for even ranges, however many runs there are.
_SAMPLES_PER_RANGE = 64


class Boundary(NamedTuple):
    code: bytes
    run: int
    row: int


def range_rows(attempt: Attempt) -> Iterator[Rows]:
    readers = tuple(map_outputs(attempt.task.partition.inputs, attempt))
    boundaries = _boundaries(readers, attempt.plan.task_count)
    task = attempt.task.attempt.task
    for number, (reader, run) in enumerate(_runs(readers)):
        start = _rows_before(boundaries[task - 1], number, run, reader) if task else 0
        end = _rows_before(boundaries[task], number, run, reader) if task < len(boundaries) else run.rows
        yield from attempt.counted(reader.rows(run.first_row + start, run.first_row + end))


def _runs(readers: tuple[BlockReader, ...]) -> list[tuple[BlockReader, Run]]:
    return [(reader, run) for reader in readers for run in reader.index.runs]


@lru_cache(maxsize=1)
def _boundaries(readers: tuple[BlockReader, ...], ranges: int) -> list[Boundary]:
    runs = [run for _, run in _runs(readers)]
    stride = max(1, sum(len(run.samples) for run in runs) // (ranges * _SAMPLES_PER_RANGE))
    samples = sorted(
        (Boundary(run.samples[i], number, run.sample_rows[i]), run.bytes / len(run.samples))
        for number, run in enumerate(runs)
        for i in range(number % stride, len(run.samples), stride)
    )
    if not samples:
        return []
    before = [0.0, *accumulate(size for _, size in samples)]
    places = (bisect_left(before, before[-1] * cut / ranges, hi=len(samples) - 1) for cut in range(1, ranges))
    return [samples[place][0] for place in places]


def _rows_before(boundary: Boundary, number: int, run: Run, reader: BlockReader) -> int:
    if number == boundary.run:
        return boundary.row
    search = bisect_right if number < boundary.run else bisect_left
    sample = search(run.samples, boundary.code)
    if not sample:
        return 0
    start = run.sample_rows[sample - 1]
    end = run.sample_rows[sample] if sample < len(run.samples) else run.rows
    between = concat(list(reader.rows(run.first_row + start, run.first_row + end)))
    return start + search(with_codes(between)["code"], boundary.code, key=lambda code: code.as_py())
