"""What a dataset's values may owe to the steps before them."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from mapmill.capture.modules import Package


@dataclass(frozen=True, eq=False, repr=False)
class Lineage:
    packages: Mapping[str, Package] = field(default_factory=dict)
    """The script's own modules that the values may need in order to load."""
    classes: Mapping[type, None] = field(default_factory=dict)
    """The user's classes. A later step calls their methods without naming them, so it captures them too."""
    values: frozenset[int] = frozenset()
    """The ids of the steps' code, and of what their variables held."""
    depth: int = 0
    """How many steps there are on the longest way from a source."""

    def then(self, *added: "Lineage") -> "Lineage":
        """The lineage after one more step, which has further inputs or functions."""
        every = (self, *added)
        return Lineage(
            {name: package for each in every for name, package in each.packages.items()},
            {cls: None for each in every for cls in each.classes},
            self.values.union(*(each.values for each in added)),
            1 + max(each.depth for each in every),
        )
