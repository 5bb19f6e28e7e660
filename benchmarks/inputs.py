"""Seeded inputs for the workloads. Each is made once, and kept under build/ for the next run."""

import shutil
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import numpy.typing as npt
from numpy.random import Generator

ROOT = Path(__file__).resolve().parents[1]
KEPT = ROOT / "build" / "benchmarks"
_PARTS = 8


def made_once(folder: Path, fill: Callable[[Path], object]) -> Path:
    """An interrupted `fill` leaves nothing that could be taken for a whole input."""
    if not folder.exists():
        draft = folder.with_name(f".{folder.name}")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        fill(draft)
        draft.rename(folder)
    return folder


def prepare(names: Iterable[str], seed: int, scale: float, folder: Path | None = None) -> Path:
    """A folder with one subfolder for each name. Those that it has already are left as they are."""
    top = (folder or KEPT / f"seed-{seed}-scale-{scale:g}").resolve()
    for name in names:
        _prepare_one(top, name, seed, scale)
    return top


def write_lines(path: Path, lines: Iterable[str]) -> None:
    with path.open("w") as file:
        file.writelines(f"{line}\n" for line in lines)


def _prepare_one(top: Path, name: str, seed: int, scale: float) -> None:
    random = np.random.default_rng([seed, *name.encode()])
    made_once(top / name, lambda draft: _MAKERS[name](draft, random, scale))


def _skewed(random: Generator, choices: int, count: int, power: float = 1) -> npt.NDArray[np.intp]:
    """Numbers below `choices`, by Zipf's law."""
    edges = np.cumsum(np.arange(1.0, choices + 1) ** -power)
    return np.asarray(edges.searchsorted(random.random(count) * edges[-1]))


def _scaled(count: float, scale: float) -> int:
    return max(1, round(count * scale))


def _text(folder: Path, random: Generator, scale: float) -> None:
    """Lines of ten words. A word has two to nine letters, and a tenth of those used start with a capital."""
    letters = random.integers(ord("a"), ord("z") + 1, (200_000, 9), dtype=np.uint8)
    letters[np.arange(9) >= random.integers(2, 10, (len(letters), 1))] = 0
    small = letters.view("S9").ravel().astype(str)
    spellings = np.stack([small, np.char.capitalize(small)]).astype(object)
    count = 10 * _scaled(2_000_000 / _PARTS, scale)
    for part in range(_PARTS):
        capital = (random.integers(10, size=count) == 0).astype(int)
        words = spellings[capital, _skewed(random, len(small), count)].tolist()
        write_lines(folder / f"{part}.txt", (" ".join(words[at : at + 10]) for at in range(0, count, 10)))


def _sales(folder: Path, random: Generator, scale: float) -> None:
    count = _scaled(4_000_000 / _PARTS, scale)
    for part in range(_PARTS):
        users = random.integers(_scaled(500_000, scale), size=count).tolist()
        countries = _skewed(random, 200, count).tolist()
        cents = random.integers(100, 50_000, count).tolist()
        rows = map("u{},C{},{}".format, users, countries, cents)
        write_lines(folder / f"{part}.csv", ["user,country,cents", *rows])


def _users(folder: Path, random: Generator, scale: float) -> None:
    count = _scaled(500_000, scale)
    rows = map("u{},S{}".format, range(count), random.integers(50, size=count).tolist())
    write_lines(folder / "0.csv", ["user,segment", *rows])


def _records(folder: Path, random: Generator, scale: float) -> None:
    """Lines of 99 visible ASCII characters."""
    for part in range(_PARTS):
        lines = np.full((_scaled(4_000_000 / _PARTS, scale), 100), ord("\n"), dtype=np.uint8)
        lines[:, :99] = random.integers(ord("!"), ord("~") + 1, (len(lines), 99), dtype=np.uint8)
        lines.tofile(folder / f"{part}.txt")


def _graph(folder: Path, random: Generator, scale: float) -> None:
    pages, count = _scaled(100_000, scale), _scaled(1_000_000 / _PARTS, scale)
    for part in range(_PARTS):
        ends = random.integers(pages, size=count).tolist(), _skewed(random, pages, count, 0.6).tolist()
        write_lines(folder / f"{part}.txt", map("{} {}".format, *ends))


_MAKERS = {"text": _text, "sales": _sales, "users": _users, "records": _records, "graph": _graph}
