"""Time each source, step, action and sink beside plain Python in one process, on tiny and on large input.

A large row is reached if it is as fast as the plain way, and costs at most three times as much for each
record as its nearest ordinary row. Rows that are at or near a miss also get a floor.
The exit status is 1 if a row fails or its two answers differ.
"""

import gc
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import closing, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cloudpickle

import benchmarks
import mapmill as mm
from benchmarks.answers import agree
from benchmarks.compose import on_compose
from benchmarks.reporting import CORES, command_line, conditions, figure, progress
from benchmarks.wide import programs, reading, results, sources, steps
from benchmarks.wide.floors import FLOORS, measure_floor
from benchmarks.wide.report import Timing, floor_report, report
from benchmarks.wide.row import Case, Row

_LIBRARY = {row.name: row for row in [*reading.ROWS, *steps.ROWS, *results.ROWS]}
ROWS = _LIBRARY | {row.name: row for row in programs.ROWS}
_TINY_RECORDS = 8


class Mismatch(Exception):
    pass


def timed(row: Row, way: Callable[[Case], Any], folder: Path, given: Any) -> tuple[float, Any]:
    with TemporaryDirectory() as scratch:
        case = Case(folder, Path(scratch, "out"), given)
        gc.freeze()  # or the second way would pay for scanning the first one's answer
        started = time.perf_counter()
        result = way(case)
        seconds = time.perf_counter() - started
        gc.unfreeze()
        return seconds, row.answer(case, result)


def measure(row: Row, records: int, seed: int, repeats: int) -> Timing:
    folder = sources.prepare(row.source, records, seed)
    times = []
    with row.given(folder) as given:
        for _ in range(repeats):
            ours, answer = timed(row, row.mill, folder, given)
            plain, expected = timed(row, row.plain, folder, given)
            if not agree(answer, expected):
                raise Mismatch(f"{answer!r:.300}\nbut plain Python gives\n{expected!r:.300}")
            times.append((ours, plain))
    return Timing(records, *map(min, zip(*times, strict=True)))


def main() -> int:
    parser = command_line(__doc__, ROWS)
    parser.add_argument("--on", choices=["embedded", "compose"], default="embedded")
    parser.add_argument("--repeats", type=int, default=1, help="of each large row; the best counts")
    parser.add_argument("--tiny", action="store_true", help="leave out the large inputs")
    arguments = parser.parse_args()
    embedded = arguments.on == "embedded"
    rows = [ROWS[name] for name in arguments.only]
    rows = [row for row in rows if embedded or (row.name in _LIBRARY and not row.embedded_only)]
    cloudpickle.register_pickle_by_value(benchmarks)  # as a script's own functions travel
    tiny, large, faults, floors = {}, {}, {}, {}
    with closing(mm.local(workers=CORES)) if embedded else on_compose() as cluster:
        for row in rows:
            warm = row.name in _LIBRARY
            try:
                with cluster.as_current() if warm else nullcontext():
                    tiny[row.name] = measure(row, _TINY_RECORDS, arguments.seed, 3 if warm else 1)
                    if row.records and not arguments.tiny:
                        records = max(_TINY_RECORDS, round(row.records * arguments.scale))
                        done = large[row.name] = measure(row, records, arguments.seed, arguments.repeats)
                        progress(
                            f"{row.name:18}{figure(done.seconds)} s, plain {figure(done.plain_seconds)} s"
                        )
                        if embedded and row.name in FLOORS:
                            folder = sources.prepare(row.source, records, arguments.seed)
                            floors[row.name] = measure_floor(row.name, folder)
            except Exception as error:
                faults[row.name] = "mismatch" if isinstance(error, Mismatch) else "failed"
                progress(f"{row.name}: {traceback.format_exc()}")
    print(f"{conditions(arguments)}, {arguments.on}\n\n{report(rows, tiny, large, faults)}")
    if floors:
        print(floor_report(floors, large))
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
