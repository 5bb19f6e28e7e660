"""Sort lines, however many. The part files, read in the order of their names, are one sorted sequence."""

import argparse
from pathlib import Path

import mapmill as mm

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("paths", nargs="*", default=[Path(__file__).parent / "data" / "links.txt"])
parser.add_argument("--out", help="a folder for the result; default: print it")
args = parser.parse_args()

lines = mm.read_text(args.paths).key_by(lambda line: line).sort()
if args.out:
    lines.write_text(args.out, keys=False, overwrite=True)
else:
    for line, _ in lines:
        print(line)
