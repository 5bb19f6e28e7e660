"""The names of the built-in reducers. `mapmill_worker.shuffle.aggregates` has what each does."""

from typing import Literal

Builtin = Literal["sum", "count", "min", "max", "mean"]
