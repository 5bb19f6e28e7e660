"""Rank the nodes of a graph. Each line of the input is an edge, "FROM TO", or a comment after #."""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path

import mapmill as mm

DAMPING = 0.85
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("edges", nargs="?", default=Path(__file__).parent / "data" / "links.txt")
parser.add_argument("--tolerance", type=float, default=1e-7, help="stop when all ranks together move less")
parser.add_argument("--out", help="a folder for every node's rank")
args = parser.parse_args()


def edge(path: str, line: str) -> Iterator[tuple[str, str | None]]:
    if line.strip() and not line.lstrip().startswith("#"):
        source, target = line.split()
        yield source, target
        yield target, None  # A node that links to nothing is a node too.


def distinct(node: str, targets: Sequence[str | None]) -> list[str]:
    return sorted({target for target in targets if target is not None})


def shares(node: str, joined: tuple[list[str], float]) -> Iterator[tuple[str, float]]:
    targets, rank = joined
    yield node, 0.0  # It stays, even if nothing links to it.
    for target in targets:
        yield target, DAMPING * rank / len(targets)


def total(numbers: mm.Dataset[str, float]) -> float:
    return float(numbers.key_by(lambda _: "all").reduce("sum").to_dict().get("all", 0))


def next_round(ranks: mm.Dataset[str, float]) -> mm.Dataset[str, float]:
    received = links.join(ranks).map(shares).reduce("sum").cache()
    # What followed no link, through damping or at a dead end, is spread over all nodes.
    rest = 1 - total(received)
    return received.map_values(lambda rank: rank + rest / nodes)


links = mm.read_text(args.edges).map(edge).reduce(distinct).cache()
nodes = links.count()
ranks = links.map_values(lambda _: 1 / nodes)
rounds, change = 0, float("inf")
while change > args.tolerance:
    before, ranks = ranks, next_round(ranks)
    change = total(before.join(ranks).map_values(lambda both: abs(both[0] - both[1])))
    rounds += 1

print(f"{nodes:,} nodes, {rounds} rounds")
for node, rank in ranks.top(10):
    print(f"{rank:.6f} {node}")
if args.out:
    ranks.write_text(args.out, overwrite=True)
