"""Print each word with the files that hold it, as a search engine's index has them.

usage: python examples/inverted_index.py [FILE, FOLDER or GLOB ...]
"""

import re
import sys
from collections.abc import Sequence
from pathlib import Path
from unicodedata import normalize

import mapmill as mm


def words(path: str, line: str) -> list[tuple[str, set[str]]]:
    # An accent may be saved apart from its letter, where \w would not match it.
    return [(word, {path}) for word in re.findall(r"\w+", normalize("NFC", line).lower())]


def merge(word: str, sets: Sequence[set[str]]) -> set[str]:
    return set().union(*sets)


paths = sys.argv[1:] or Path(__file__).parent / "data" / "posts"
# With `combine`, a task sends each word once, however often it meets it.
for word, files in mm.read_text(paths).map(words).reduce(merge, combine=merge).sort():
    print(word, *sorted(files), sep="\t")
