"""Measure what a byte, a task and a shuffle read cost, and print the two tables of docs/scaling.md.

All costs are CPU time of this process, which holds a whole inline cluster.
"""

import math
import random
import tempfile
import time
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

import mapmill as mm
from benchmarks import scheduler
from benchmarks.reporting import table
from mapmill_common.blocks.rows import weight
from mapmill_common.limits import FINE_BUCKETS
from mapmill_common.splits import TASK_BYTES, default_split_size
from mapmill_master.storage.journal import StateFolder
from mapmill_worker.shuffle.read.buckets import RUN_BLOCK_BYTES
from mapmill_worker.shuffle.sort.merge import WINDOW_BYTES

MB, GB, TB = 1 << 20, 1 << 30, 1 << 40
HOUR = 3600
LINE_BYTES = 100
MAPS = 8
FEW_PARTITIONS = 16
WAITS = {"1 ms": 0.001, "20 ms": 0.02}


class Costs(NamedTuple):
    seconds_per_byte: float
    shuffled_per_byte: float
    seconds_per_task: float
    master_seconds_per_task: float
    seconds_per_slice: float


def write_lines(path: Path, size: int) -> None:
    dice = random.Random(0)
    with path.open("w") as file:
        file.writelines(f"{dice.randbytes(50).hex()[1:]}\n" for _ in range(size // LINE_BYTES))


def group(path: Path, partitions: int) -> float:
    greatest = mm.read_text(path).key_by(lambda line: line[:4])
    greatest = greatest.reduce(lambda _, lines: max(lines), partitions=partitions)
    began = time.process_time()
    greatest.count()
    return time.process_time() - began


def measure(folder: Path) -> Costs:
    small, large = folder / "small.txt", folder / "large.txt"
    write_lines(small, MB)
    write_lines(large, MAPS * TASK_BYTES)
    size, more = large.stat().st_size, FINE_BUCKETS - FEW_PARTITIONS
    with mm.local(inline=True, memory="512MB"), mm.options(split_size=TASK_BYTES):
        group(small, 1)  # imports and first calls
        task = (group(small, FINE_BUCKETS) - group(small, FEW_PARTITIONS)) / more
        wide_task = (group(large, FINE_BUCKETS) - group(large, FEW_PARTITIONS)) / more
        whole = group(large, 1)
        job = mm.last_job()
        assert job is not None
        shuffled = job.status().stages[0].bytes_written
    with closing(StateFolder(str(folder / "state"), "cluster")) as state:
        tasks, seconds = scheduler.run(10_000, 1_000, 1_000, state)
    return Costs(whole / size, shuffled / size, task, seconds / tasks, (wide_task - task) / (MAPS - 1))


def model(size: int, costs: Costs) -> dict[str, str]:
    split, reduces = default_split_size(size), FINE_BUCKETS
    maps, shuffled = round(size / split), size * costs.shuffled_per_byte
    row = pa.record_batch({"key": [0]})
    weighed = shuffled + size / LINE_BYTES * (weight(row) - row.nbytes)
    runs = maps * math.ceil(weighed / maps / WINDOW_BYTES)
    slices = runs * reduces
    requests = slices + maps * reduces
    return {
        "map tasks": f"{maps:,} of {split / MB:,.0f} MB",
        "reduce tasks": f"{reduces:,} of {shuffled / reduces / GB:,.1f} GB",
        "runs": f"{runs:,}",
        "slices: runs x reduces": f"{slices / 1e6:,.0f} million",
        "requests: slices + maps x reduces": f"{requests / 1e6:,.0f} million",
        "shuffle written": f"{shuffled / TB:,.1f} TB",
        "shuffle fetched: written + slices x block": f"{(shuffled + slices * RUN_BLOCK_BYTES) / TB:,.0f} TB",
        "master's CPU": f"{(maps + reduces) * costs.master_seconds_per_task:,.0f} s",
        "CPU for tasks": f"{(maps + reduces) * costs.seconds_per_task:,.0f} s",
        "CPU for bytes": f"{size * costs.seconds_per_byte / HOUR:,.1f} core-hours",
        "CPU for slices": f"{slices * costs.seconds_per_slice / HOUR:,.1f} core-hours",
        **{
            f"waiting, if a request takes {name}": f"{requests * seconds / HOUR:,.0f} slot-hours"
            for name, seconds in WAITS.items()
        },
    }


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        costs = measure(Path(folder))
    measured = {
        "a GB of input, through map, shuffle, one spill and reduce": f"{costs.seconds_per_byte * GB:.0f} s",
        "shuffled bytes for each byte of input": f"{costs.shuffled_per_byte:.2f}",
        "a task with next to no data": f"{costs.seconds_per_task * 1e3:.1f} ms",
        "the master's scheduling and journalling of a task": f"{costs.master_seconds_per_task * 1e3:.2f} ms",
        "a slice, from the page cache": f"{costs.seconds_per_slice * 1e3:.2f} ms",
    }
    print(table(["Measured", "Cost"], measured.items()))
    one, hundred = model(TB, costs), model(100 * TB, costs)
    print(table(["Calculated", "1 TB", "100 TB"], ([name, one[name], hundred[name]] for name in one)))


if __name__ == "__main__":
    main()
