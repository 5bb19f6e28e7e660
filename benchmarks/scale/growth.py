"""More input, one large file and many rounds, on the same cluster. Peak memory is read from Linux's /proc."""

import functools
import shutil
import statistics
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil

import mapmill as mm
from benchmarks import inputs
from benchmarks.answers import agree, parts
from benchmarks.field.engines.by_hand import Loop
from benchmarks.field.engines.mill import Pairs, links_of, next_ranks
from benchmarks.reporting import CORES, progress
from benchmarks.scale.comparing import Finding, Settings, require, timed, warm_up

_BUDGET_MB = 256
_LINE_BYTES = 100
_COPIES = 5


def tenfold(settings: Settings) -> Iterator[Finding]:
    turns = [
        [_sort_on_budget(settings, factor, turn)[0] for factor in (1, 10)] for turn in range(settings.repeats)
    ]
    small, large = map(min, zip(*turns, strict=True))
    detail = f"{large:.2f} s and {small:.2f} s"
    yield Finding(f"Time for ten times the input, sort with {_BUDGET_MB} MB", detail, large / small, most=12)


def big_sort(settings: Settings) -> Iterator[Finding]:
    seconds, peak_mb = _sort_on_budget(settings, 10, 0)
    what = f"Peak resident MB of an executor, sorting {4 * settings.scale:g} GB"
    yield Finding(what, f"{seconds:.2f} s", peak_mb, most=_BUDGET_MB)


def one_file(settings: Settings) -> Iterator[Finding]:
    pieces = settings.work("text")
    whole = pieces._replace(data=pieces.data / "one-file")

    def concatenate(folder: Path) -> None:
        with (folder / "0.txt").open("wb") as file:
            for part in parts(pieces.data / "text") * _COPIES:
                with part.open("rb") as piece:
                    shutil.copyfileobj(piece, file)

    inputs.made_once(whole.data / "text", concatenate)
    with mm.local(workers=CORES):
        warm_up()
        expected = {word: count * _COPIES for word, count in Pairs.wordcount(pieces).items()}
        executors = _executors()
        before = _cpu_seconds(executors)
        seconds, counts = timed(lambda: Pairs.wordcount(whole))
        busy = _cpu_seconds(executors) - before
    require(counts == expected, "the counts of the one file are not those of its pieces")
    what = f"Executors' share of all cores, wordcount on one file of {sum(counts.values()) // 10:,} lines"
    yield Finding(what, f"{busy:.2f} CPU s in {seconds:.2f} s", busy / seconds / CORES, least=0.85)


def rounds(settings: Settings) -> Iterator[Finding]:
    work = settings.work("graph", 0.1)._replace(rounds=104)
    times = []
    with mm.local(workers=CORES):
        warm_up()
        links = links_of(work)
        ranks = links.map_values(lambda _: 1.0)
        for _ in range(work.rounds):
            seconds, ranks = timed(next_ranks(links, ranks).cache)
            times.append(seconds)
        require(agree(ranks.to_dict(), Loop().pagerank(work)), "the ranks are not those of a plain loop")
    early, late = statistics.median(times[1:6]), statistics.median(times[99:])
    what = "Time of the hundredth round over the second, each a median of five"
    yield Finding(what, f"{late:.3f} s and {early:.3f} s", late / early, most=1.2)


@functools.cache
def _sort_on_budget(settings: Settings, factor: int, turn: int) -> tuple[float, float]:
    """Seconds, and the largest peak of an executor in MB."""
    with TemporaryDirectory() as scratch:
        work = settings.work("records", factor, Path(scratch, "sorted"))
        expected = _survey(work.data / "records")[1]  # first, so that both sizes start from the page cache
        # A task that its backup outruns is ended with its executor, whose peak would be lost.
        with mm.local(workers=CORES, memory=_BUDGET_MB << 20), mm.options(backups=False):
            warm_up()
            executors = _executors()
            before = psutil.cpu_times()
            seconds, _ = timed(lambda: Pairs.sort(work))
            used = {name: now - getattr(before, name) for name, now in psutil.cpu_times()._asdict().items()}
            shares = ", ".join(f"{name} {used[name]:.1f}" for name in ("user", "system", "iowait", "steal"))
            progress(f"sort of {factor} times the input: {seconds:.2f} s; core seconds: {shares}")
            peak_mb = max(map(_peak_mb, executors))  # fails if one was replaced, and its peak lost
        ordered, checksum = _survey(work.out)
        require(ordered, "the output is not in order")
        require(checksum == expected, "the output has other lines than the input")
    return seconds, peak_mb


def _survey(folder: Path) -> tuple[bool, int]:
    """Whether the lines are in order, and a checksum that no reordering of them changes."""
    weights = np.random.default_rng(0).integers(1 << 63, size=_LINE_BYTES // 4, dtype=np.uint64)
    ordered, checksum, last = True, 0, b""
    for part in parts(folder):
        with part.open("rb") as file:
            while block := file.read(100_000 * _LINE_BYTES):
                keys = np.frombuffer(block, f"S{_LINE_BYTES}").astype("S10")
                ordered &= bool(last <= keys[0] and (keys[:-1] <= keys[1:]).all())
                last = keys[-1]
                hashes = np.frombuffer(block, np.uint32).reshape(len(keys), -1) @ weights
                checksum += int((hashes ^ (hashes >> 31)).sum())
    return ordered, checksum % (1 << 64)


def _executors() -> list[psutil.Process]:
    family = psutil.Process().children(recursive=True)
    found = [process for process in family if "mapmill_worker.executor" in process.cmdline()]
    if len(found) != CORES:
        raise RuntimeError(f"found {len(found)} executors, not {CORES}")
    return found


def _cpu_seconds(processes: list[psutil.Process]) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def _peak_mb(process: psutil.Process) -> float:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024
