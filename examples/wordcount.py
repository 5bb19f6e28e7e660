"""Print the ten most common words.

usage: python examples/wordcount.py [FILE, FOLDER or GLOB ...]
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import mapmill as mm


def words(path: str, line: str) -> Iterator[tuple[str, int]]:
    for word in line.split():
        yield word.lower(), 1


paths = sys.argv[1:] or Path(__file__).parent / "data" / "posts"
for word, count in mm.read_text(paths).map(words).reduce("sum").top(10):
    print(f"{count:>9,} {word}")
