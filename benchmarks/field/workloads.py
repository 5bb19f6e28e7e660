"""What every engine is given: the inputs, and the user's functions."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

TINY = [
    "The mill stands by the river",
    "The river turns the wheel",
    "The wheel turns the stone",
    "The stone grinds the grain",
    "Grain comes in by the cart",
    "Flour goes out by the sack",
    "The miller counts the sacks",
    "And the river runs on",
]


class Work(NamedTuple):
    data: Path
    out: Path
    """A folder that does not exist yet."""
    rounds: int = 10
    tasks: int = 1000
    splits: int | None = 1
    """Of the tiny input. None leaves it to the engine."""

    def folder(self, name: str) -> str:
        return str(self.data / name)

    def files(self, name: str) -> list[str]:
        return sorted(map(str, (self.data / name).iterdir()))


def words(line: str) -> Iterator[tuple[str, int]]:
    for word in line.split():
        yield word.lower(), 1


def sale(line: str) -> Iterator[tuple[str, int]]:
    user, _, cents = line.split(",")
    if user != "user":
        yield user, int(cents)


def member(line: str) -> Iterator[tuple[str, str]]:
    user, segment = line.rstrip().split(",")
    if user != "user":
        yield user, segment


def sort_key(line: str) -> str:
    return line[:10]


def edge(line: str) -> Iterator[tuple[int, int]]:
    source, target = line.split()
    yield int(source), int(target)


def shares(joined: tuple[Sequence[int], float]) -> Iterator[tuple[int, float]]:
    targets, rank = joined
    share = rank / len(targets)
    for target in targets:
        yield target, share


def damped(total: float) -> float:
    return 0.15 + 0.85 * total


def nothing(number: int) -> int:
    return number
