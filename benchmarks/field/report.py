"""The trials as tables: seconds, memory, and ratios against the targets."""

from collections.abc import Callable
from typing import NamedTuple

from benchmarks.field.lineup import ENGINES, WORKLOADS
from benchmarks.reporting import figure, table, verdict


class Trial(NamedTuple):
    workload: str
    engine: str
    outcome: str
    """One of "done", "timeout", "failed" and "mismatch"."""
    seconds: float | None
    peak_bytes: int


class Target(NamedTuple):
    workload: str
    rivals: tuple[str, ...]
    least: float
    """The fastest rival's time, divided by ours."""
    ours: str = "mapmill"


_PEERS = ("spark", "dask", "ray")
_CLUSTERS = ("spark", "dask-cluster", "ray")
_TARGETS = [
    Target("wordcount", _PEERS, 2),
    Target("wordcount", ("dask-frequencies",), 1.5),
    Target("wordcount", ("ray-by-hand",), 2),
    Target("wordcount", ("pool",), 1 / 1.1),
    Target("median", _PEERS, 4),
    Target("sort", _PEERS, 4),
    Target("join", _PEERS, 5),
    Target("pagerank", _PEERS, 3),
    Target("tiny", _CLUSTERS, 2),
    Target("tiny-default", ("dask-cluster",), 2),
    Target("tasks", _CLUSTERS, 1),
    Target("cold", _CLUSTERS, 1.5),
    Target("cold-pandas", _CLUSTERS, 1.5),
    Target("wordcount", ("duckdb",), 1 / 2.5, "mapmill-batches"),
    Target("join", ("duckdb",), 1 / 2.5, "mapmill-batches"),
]


def best_seconds(trials: list[Trial]) -> dict[tuple[str, str], float]:
    """By workload and engine."""
    timed = sorted((trial.seconds, trial.workload, trial.engine) for trial in trials if trial.seconds)
    return {(workload, engine): seconds for seconds, workload, engine in reversed(timed)}


def report(trials: list[Trial]) -> str:
    header = ["Workload", "Engine", "Against", "Times as fast", "Must reach", "Reached"]
    rows = [row for target in _TARGETS if (row := _judged(target, trials))]
    sections = {
        "Seconds, the best of the repeats": _grid(trials, _seconds),
        "Peak resident memory of all processes, MB": _grid(trials, _megabytes),
        "Targets": table(header, rows),
    }
    return "\n".join(f"{title}\n\n{body}" for title, body in sections.items())


def _grid(trials: list[Trial], cell: Callable[[list[Trial]], str]) -> str:
    workloads = [name for name in WORKLOADS if any(trial.workload == name for trial in trials)]
    rows = []
    for engine in ENGINES:
        if own := [trial for trial in trials if trial.engine == engine]:
            rows.append([engine, *(cell([one for one in own if one.workload == name]) for name in workloads)])
    return table(["", *workloads], rows)


def _seconds(repeats: list[Trial]) -> str:
    best = figure(min((trial.seconds for trial in repeats if trial.seconds), default=None))
    return " ".join([best, *sorted({trial.outcome for trial in repeats} - {"done"})]).strip()


def _megabytes(repeats: list[Trial]) -> str:
    return f"{max(trial.peak_bytes for trial in repeats) / 1e6:,.0f}" if repeats else ""


def _judged(target: Target, trials: list[Trial]) -> list[str] | None:
    best = {engine: time for (name, engine), time in best_seconds(trials).items() if name == target.workload}
    timed = [rival for rival in target.rivals if rival in best]
    if target.ours not in best or not timed:
        return None
    rival = min(timed, key=best.__getitem__)
    ratio = best[rival] / best[target.ours]
    absent = [
        name
        for name in target.rivals
        if name not in best and target.workload in ENGINES[name].workloads.split()
    ]
    against = f"{rival} (no time for {', '.join(absent)})" if absent else rival
    figures = f"{ratio:.2f}", f"{target.least:.2f}", verdict(ratio >= target.least)
    return [target.workload, target.ours, against, *figures]
