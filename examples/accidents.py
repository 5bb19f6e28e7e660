"""Print the places with the most accidents, from a CSV with the columns Location and Country."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import mapmill as mm

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("csv", nargs="?", default=Path(__file__).parent / "data" / "accidents.csv")
parser.add_argument("--skip-rows", type=int, default=0, help="lines above the header")
parser.add_argument("--skip-bad-records", type=int, default=0, help="malformed rows to pass over")
parser.add_argument("--encoding", default="utf-8")
args = parser.parse_args()


def places(path: str, row: dict[str, str]) -> Iterator[tuple[str, int]]:
    for field in row.values():
        if place := " ".join(field.split()).upper():
            yield place, 1


rows = mm.read_csv(
    args.csv, columns=["Location", "Country"], skip_rows=args.skip_rows, encoding=args.encoding
)
with mm.options(skip_bad_records=args.skip_bad_records):
    for place, count in rows.map(places).reduce("sum").top(10):
        print(f"{count:>9,} {place}")
