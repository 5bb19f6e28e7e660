"""python -m tests.simulator --seeds 100000 --first 0"""

import argparse
import time

from tests.simulator.run import simulate

parser = argparse.ArgumentParser(prog="python -m tests.simulator", description="Run seeded simulations.")
parser.add_argument("--seeds", type=int, default=1000, help="how many seeds to run")
parser.add_argument("--first", type=int, default=0, help="the first seed")
parser.add_argument("--trace", action="store_true", help="print every event")
arguments = parser.parse_args()

began = time.process_time()
seen = simulate(range(arguments.first, arguments.first + arguments.seeds), arguments.trace)
print(
    f"{arguments.seeds:,} seeds from {arguments.first:,} passed in {time.process_time() - began:.1f} s of CPU"
)
for what, count in sorted(seen.items()):
    print(f"{count:>12,}  {what}")
