"""One job on two clusters, in turns."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import mapmill as mm
from benchmarks import inputs
from benchmarks.answers import agree
from benchmarks.field.workloads import Work


class Settings(NamedTuple):
    seed: int
    scale: float
    repeats: int

    def work(self, name: str, factor: float = 1, out: Path = Path()) -> Work:
        return Work(inputs.prepare([name], self.seed, self.scale * factor), out)


class Finding(NamedTuple):
    what: str
    detail: str
    value: float
    least: float = 0
    most: float = float("inf")


def timed(job: Callable[[], Any]) -> tuple[float, Any]:
    started = time.perf_counter()
    answer = job()
    return time.perf_counter() - started, answer


def require(right: bool, what: str) -> None:
    if not right:
        raise RuntimeError(f"wrong answer: {what}")


def warm_up() -> None:
    """Long enough that each of up to eight executors gets a task."""
    mm.from_pairs(enumerate([0.1] * 16), splits=16).map_values(time.sleep).reduce("count").collect()


def compare(
    job: Callable[[], Any], one: "mm.Cluster", other: "mm.Cluster", repeats: int
) -> tuple[float, str]:
    """The best time on `one` divided by the best on `other`, and both in words."""
    times: dict[mm.Cluster, list[float]] = {one: [], other: []}
    for cluster in times:
        with cluster.as_current():
            warm_up()
    for _ in range(repeats):
        answers = []
        for cluster in times:
            with cluster.as_current():
                seconds, answer = timed(job)
            times[cluster].append(seconds)
            answers.append(answer)
        require(agree(*answers), "the two clusters disagree")
    first, second = map(min, times.values())
    return first / second, f"{first:.2f} s and {second:.2f} s"
