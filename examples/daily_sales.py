"""Count a day's buyers by country, with their average spend, from one table into another.

It reads sales (id, day, user_id, country, cents) and replaces that day's rows in daily_stats, so it is
safe to run twice. A cluster needs a database server, as in postgresql://user:password@host/name.
"""

import argparse
import tempfile
from collections.abc import Iterator, Sequence
from datetime import date
from typing import Any

import mapmill as mm

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("url", nargs="?", help="default: a temporary SQLite file with the sample")
parser.add_argument("--day", type=date.fromisoformat, default=date(2024, 5, 1))
parser.add_argument("--sample", action="store_true", help="first make a small sales table")
args = parser.parse_args()
day: date = args.day


def sample() -> Iterator[tuple[None, dict[str, Any]]]:
    for n in range(60):
        user, sold = n % 7, date(2024, 5, 1 + n // 30)
        country = ["BR", "IN", "NO"][user % 3]
        yield None, {"id": n, "day": sold, "user_id": user, "country": country, "cents": 100 + 10 * n}


def summarise(country: str, spends: Sequence[int]) -> dict[str, Any]:
    return {"day": day, "country": country, "users": len(spends), "mean_cents": sum(spends) / len(spends)}


def run(url: str) -> None:
    if args.sample or not args.url:
        mm.from_pairs(sample()).write_sql(url, "sales", keys=False)

    sales = mm.read_sql(url, "SELECT * FROM sales WHERE day = :day", {"day": day}, split_on="id")
    by_user = sales.map(lambda _, sale: [((sale["country"], sale["user_id"]), sale["cents"])]).reduce("sum")
    stats = by_user.map(lambda buyer, cents: [(buyer[0], cents)]).reduce(summarise).cache()
    stats.write_sql(url, "daily_stats", keys=False, if_exists="replace", where={"day": day})

    for country, row in stats.sort():
        print(f"{day} {country}: {row['users']} users, {row['mean_cents'] / 100:.2f} each")


with tempfile.TemporaryDirectory() as folder:
    run(args.url or f"sqlite:///{folder}/shop.db")
