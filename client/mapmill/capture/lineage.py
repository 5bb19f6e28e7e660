"""What a dataset's values may owe to the steps before them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from mapmill.capture.modules import Package


@dataclass(frozen=True, eq=False, repr=False)
class Lineage:
    packages: Mapping[str, Package] = field(default_factory=dict)
    """The script's own modules that the values may need in order to load."""
    classes: Mapping[type, None] = field(default_factory=dict)
    """The user's classes. A later step calls their methods without naming them, so it captures them too."""
    values: Mapping[Any, Any] = field(default_factory=dict)
    """The steps' code and what their variables held, as `sentinels.note` keeps them."""
    depth: int = 0
    """How many steps there are on the longest way from a source."""

    def then(self, *added: "Lineage") -> "Lineage":
        """The lineage after one more step, which has further inputs or functions."""
        every = (self, *added)
        return Lineage(
            {name: package for each in every for name, package in each.packages.items()},
            {cls: None for each in every for cls in each.classes},
            {key: value for each in every for key, value in each.values.items()},
            1 + max(each.depth for each in every),
        )
