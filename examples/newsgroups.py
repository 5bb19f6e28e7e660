"""Print each newsgroup's most common words. A post is a file, in a folder named for its group."""

import argparse
import heapq
import re
from collections.abc import Iterator, Sequence
from itertools import dropwhile
from pathlib import Path
from unicodedata import normalize

import mapmill as mm

COMMON = {"and", "are", "but", "for", "not", "that", "the", "this", "was", "with", "you"}
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("posts", nargs="?", default=Path(__file__).parent / "data" / "posts")
parser.add_argument("--encoding", default="utf-8", help="old archives are often latin-1")
args = parser.parse_args()


def own_words(path: str, post: str) -> Iterator[tuple[tuple[str, str], int]]:
    """What the author wrote: not the header, which ends at the first blank line, nor quoted lines."""
    group = Path(path).parent.name
    for line in dropwhile(str.strip, post.lstrip().splitlines()):
        if not line.lstrip().startswith(">"):
            for word in re.findall(r"\w{3,}", normalize("NFC", line).lower()):
                if word not in COMMON:
                    yield (group, word), 1


def top_five(group: str, counts: Sequence[tuple[str, int]]) -> list[tuple[str, int]]:
    return heapq.nsmallest(5, counts, key=lambda count: (-count[1], count[0]))


counts = mm.read_files(args.posts, encoding=args.encoding).map(own_words).reduce("sum")
for group, top in counts.map(lambda key, count: [(key[0], (key[1], count))]).reduce(top_five).sort():
    print(f"{group}:", ", ".join(f"{word} {count}" for word, count in top))
