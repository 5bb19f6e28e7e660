"""Join orders (customer, cents) to customers (id, city), and print the cities that spend most."""

import argparse
from pathlib import Path

import mapmill as mm

DATA = Path(__file__).parent / "data"
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--orders", default=DATA / "orders.csv")
parser.add_argument("--customers", default=DATA / "customers.csv")
args = parser.parse_args()

orders = mm.read_csv(args.orders, columns=["customer", "cents"], types={"cents": int})
customers = mm.read_csv(args.customers, columns=["id", "city"])
amounts = orders.map(lambda _, order: [(order["customer"], order["cents"])])
cities = customers.map(lambda _, customer: [(customer["id"], customer["city"].strip())])


def by_city(customer: str, joined: tuple[int, str | None]) -> list[tuple[str, int]]:
    cents, city = joined
    return [(city or "(unknown)", cents)]


# A left join keeps the orders whose customer is missing, so the totals still add up.
for city, cents in amounts.join(cities, how="left").map(by_city).reduce("sum").top(10):
    print(f"{cents / 100:>12,.2f} {city}")
