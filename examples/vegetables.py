"""Three friends weigh a harvest. Print what map, shuffle and reduce each did."""

from collections.abc import Iterator, Sequence
from typing import Any

import mapmill as mm

BASKETS = {
    "first friend": [("carrot", 120), ("leek", 200), ("carrot", 90)],
    "second friend": [("potato", 310), ("carrot", 100)],
    "third friend": [("leek", 180), ("potato", 250)],
}


def weigh(friend: str, basket: list[tuple[str, int]]) -> Iterator[tuple[str, int]]:
    yield from basket


def add_up(vegetable: str, grams: Sequence[int]) -> Iterator[tuple[str, int]]:
    yield vegetable, sum(grams)


def show(title: str, pairs: mm.Dataset[str, Any]) -> None:
    print(title)
    for vegetable, grams in pairs:
        print(f"  {vegetable}: {grams}")


notes = mm.from_pairs(BASKETS, splits=3).map(weigh)
show("Map: each friend weighs one basket, and writes a note for each vegetable.", notes)
show("Shuffle: the notes go into one pile for each kind.", notes.reduce(lambda _, pile: list(pile)).sort())
show("Reduce: each pile is added up.", notes.reduce(add_up).sort())
