"""Print what a benchmark measured beside what it must reach."""

import sys
from typing import NamedTuple

from benchmarks.reporting import table, verdict


class Target(NamedTuple):
    name: str
    measured: float
    bound: float
    form: str
    at_least: bool = False

    @property
    def is_met(self) -> bool:
        return self.measured >= self.bound if self.at_least else self.measured <= self.bound

    def row(self) -> list[str]:
        bound = f"{'at least' if self.at_least else 'at most'} {self.form.format(self.bound)}"
        return [self.name, self.form.format(self.measured), bound, verdict(self.is_met)]


def report(*targets: Target) -> None:
    """Ends the program, with status 1 if a target is missed."""
    print("\n" + table(["", "measured", "target", "met"], map(Target.row, targets)), end="")
    sys.exit(0 if all(target.is_met for target in targets) else 1)
