"""Word count in three languages, and the shell pipeline that each must agree with."""

import os
import random
import subprocess
from pathlib import Path

PROGRAMS = {
    "python": (
        """#!/usr/bin/env python3
import sys
for line in sys.stdin.buffer:
    for word in line.split():
        sys.stdout.buffer.write(word + b"\\t1\\n")
""",
        """#!/usr/bin/env python3
import itertools, sys
pairs = (line.split(b"\\t") for line in sys.stdin.buffer)
for word, group in itertools.groupby(pairs, lambda pair: pair[0]):
    sys.stdout.buffer.write(b"%b\\t%d\\n" % (word, sum(int(count) for _, count in group)))
""",
    ),
    "awk": (
        """#!/bin/sh
LC_ALL=C exec awk '{ for (i = 1; i <= NF; i++) print $i "\\t1" }'
""",
        """#!/bin/sh
LC_ALL=C exec awk -F '\\t' '
    NR > 1 && $1 "" != word { print word "\\t" total; total = 0 }
    { word = $1 ""; total += $2 }
    END { if (NR) print word "\\t" total }'
""",
    ),
    # With no #! line, and with keys that have no value.
    "shell": ("LC_ALL=C tr ' ' '\\n'\n", "LC_ALL=C cut -f 1 | LC_ALL=C uniq -c\n"),
}


def write_latin_1(path, lines=3000):
    chance = random.Random(1)
    words = ["café", "naïve", "Ærø", "ÿ", "mill", "mills", "Mill", *(f"señor{n}" for n in range(200))]
    text = "".join(" ".join(chance.choices(words, k=chance.randint(1, 9))) + "\n" for _ in range(lines))
    Path(path).write_bytes(text.encode("latin-1"))


def write_programs(folder, language):
    """The flags that ship and name them. The files are not executable, as after a download."""
    paths = [Path(folder, name) for name in ("map", "reduce")]
    for path, source in zip(paths, PROGRAMS[language], strict=True):
        path.write_text(source)
    return ["-files", ",".join(map(os.fspath, paths)), "-mapper", "map", "-reducer", "./reduce"]


def pipeline_lines(folder, input_name):
    script = f"chmod +x map reduce && cat {input_name} | ./map | LC_ALL=C sort | ./reduce"
    return sorted(subprocess.check_output(script, shell=True, cwd=folder).splitlines())


def output_lines(folder):
    """Sorted, and without Hadoop's tab after a key that has no value."""
    lines = b"".join(part.read_bytes() for part in Path(folder).glob("part-*")).splitlines()
    return sorted(line.removesuffix(b"\t") for line in lines)
