"""Whether a cluster grows as it runs job after job: python -m benchmarks.soak

A real master and two workers run small jobs of several kinds, some of which fail or are cancelled. The master
remembers its latest 1,000 ended jobs, so growth is judged over the second half of 2,000.
"""

import argparse
import io
import tempfile
import time
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import NamedTuple

import psutil

import mapmill as mm
from benchmarks.targets import Target, report
from tests.support.harness import Process, RealCluster, wait_until

SAMPLES = 8


class Sample(NamedTuple):
    master_mb: float
    workers_mb: float
    master_files: int
    workers_files: int
    scratch_kb: float
    journal_kb: float


def run_job(number: int, text: Path) -> None:
    def words(_: str, line: str) -> list[tuple[str, int]]:
        print("job", number)
        return [(word, number) for word in line.split()]

    counts = mm.read_text(text).map(words).reduce("sum")
    if number % 50 == 7:
        counts.map_values(lambda _: time.sleep(60)).submit().cancel()
    elif number % 10 == 3:
        with suppress(mm.JobFailed):
            counts.map_values(lambda total: total // 0).collect()
    elif number % 5 == 0:
        counts.write_text("shared://out", overwrite=True)
    else:
        assert counts.to_dict() == {"to": 2 * number, "be": 2 * number, "or": number, "not": number}


def usage(processes: list[Process]) -> tuple[float, int]:
    """The megabytes and the open files of these processes and of all that they started."""
    family = [each for process in processes for each in (psutil.Process(process.pid), *process.descendants())]
    return sum(each.memory_info().rss for each in family) / 1e6, sum(each.num_fds() for each in family)


def kilobytes(*folders: Path) -> float:
    return sum(path.lstat().st_blocks for folder in folders for path in folder.rglob("*")) / 2


def sample(real: RealCluster) -> Sample:
    wait_until(lambda: not any(real.shared.glob(".mapmill/*/jobs/*")), "the jobs' files to be deleted")
    master_mb, master_files = usage([real.master])
    workers_mb, workers_files = usage(real.workers)
    scratch_kb = kilobytes(real.shared, real.scratch)
    return Sample(master_mb, workers_mb, master_files, workers_files, scratch_kb, kilobytes(real.state))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=2_000)
    step = parser.parse_args().jobs // SAMPLES
    samples = []
    print(*(f"{name:>14}" for name in ("jobs", *Sample._fields)))
    with tempfile.TemporaryDirectory() as folder:
        (text := Path(folder, "text")).write_text("to be\nor not\nto be\n")
        real = RealCluster(folder, workers=2)
        try:
            for first in range(0, SAMPLES * step, step):
                with real.connect(), mm.options(split_size=10), redirect_stdout(io.StringIO()):
                    for number in range(first, first + step):
                        run_job(number, text)
                samples.append(sample(real))
                print(*(f"{value:14,.0f}" for value in (first + step, *samples[-1])), flush=True)
        finally:
            with redirect_stdout(io.StringIO()):
                real.close()
    half, last = samples[SAMPLES // 2 - 1], samples[-1]
    report(
        Target("growth of the master's memory", last.master_mb / half.master_mb - 1, 0.05, "{:+.1%}"),
        Target("growth of the workers' memory", last.workers_mb / half.workers_mb - 1, 0.05, "{:+.1%}"),
        # A connection or two may be on the way out when they are counted.
        Target("more open files in the master", last.master_files - half.master_files, 2, "{:+.0f}"),
        Target("more open files in the workers", last.workers_files - half.workers_files, 2, "{:+.0f}"),
        Target("growth of scratch space", last.scratch_kb - half.scratch_kb, 64, "{:+.0f} kB"),
        Target("growth of the journal", last.journal_kb / half.journal_kb - 1, 0.05, "{:+.1%}"),
    )


if __name__ == "__main__":
    main()
