"""The job to disturb. Its float sums depend on the order of adding, so any slip shows in the bytes."""

import math
import random
import time
from collections import defaultdict
from pathlib import Path

import mapmill as mm

CUSTOMERS, SALES_FILES, SALES_PER_FILE = 600, 4, 3000
SPLIT_SIZE = 16_000
SALES = SALES_FILES * SALES_PER_FILE


def write_input(folder: Path):
    generator = random.Random(0)
    folder.mkdir()
    for number in range(SALES_FILES):
        sales = (
            f"{generator.randrange(CUSTOMERS)} {generator.uniform(0, 10 ** generator.randrange(7))!r}\n"
            for _ in range(SALES_PER_FILE)
        )
        (folder / f"sales-{number}.txt").write_text("".join(sales))


def region_of(customer):
    return f"region-{customer % 24}"


def report(folder: Path, pause_seconds):
    """Each customer's and each region's total, by size.

    The functions pause now and then, so that every stage lasts long enough to be hit. They are local,
    so that they travel whole and the workers need nothing from the tests.
    """

    def parse(path, line):
        customer, amount = line.split()
        mm.increment("sales")
        if int(customer) % 100 == 0:
            time.sleep(pause_seconds)
        yield int(customer), float(amount)

    def credit(customer, pair):
        total, region = pair
        if customer % 10 == 0:
            time.sleep(pause_seconds)
        yield region, total
        yield f"customer-{customer}", total

    def add(name, totals):
        if name.endswith("7"):
            time.sleep(pause_seconds)
        return sum(totals)

    def pace(total, name):
        if name.endswith("3"):
            time.sleep(pause_seconds)
        return True

    regions = mm.from_pairs({customer: region_of(customer) for customer in range(CUSTOMERS)}, splits=2)
    totals = mm.read_text(folder).map(parse).reduce("sum", partitions=4)
    by_name = totals.join(regions).map(credit).reduce(add, partitions=6)
    return by_name.map(lambda name, total: [(total, name)]).sort().filter(pace)


def check_against_plain_python(folder: Path, output: dict[str, bytes]):
    amounts = defaultdict(list)
    for file in folder.iterdir():
        for line in file.read_text().splitlines():
            customer, amount = line.split()
            amounts[f"customer-{customer}"].append(float(amount))
            amounts[region_of(int(customer))].append(float(amount))
    expected = sorted((math.fsum(values), name) for name, values in amounts.items())
    rows = [line.split("\t") for part in sorted(output) for line in output[part].decode().splitlines()]
    for (total, name), (expected_total, expected_name) in zip(rows, expected, strict=True):
        assert name == expected_name and math.isclose(float(total), expected_total), (name, total)
