"""Whether two ways of doing a job gave the same answer."""

import hashlib
import math
from pathlib import Path
from typing import Any


def parts(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith((".", "_")))


def digest(folder: Path) -> str:
    """Of the bytes of all parts in order, wherever one ends and the next begins."""
    total = hashlib.sha256()
    for part in parts(folder):
        with part.open("rb") as file:
            while piece := file.read(1 << 20):
                total.update(piece)
    return total.hexdigest()


def agree(one: Any, other: Any) -> bool:
    """Equal, but for the rounding of floats that were added in another order."""
    if one == other:
        return True
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(agree(value, other[key]) for key, value in one.items())
    return isinstance(one, float) and isinstance(other, float) and math.isclose(one, other, rel_tol=1e-9)
