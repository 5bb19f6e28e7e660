"""MapReduce for plain Python functions.

import mapmill as mm

def words(path, line):
    for word in line.split():
        yield word.lower(), 1

print(mm.read_text("books/*.txt").map(words).reduce("sum").top(10))
"""

from importlib import import_module
from typing import TYPE_CHECKING

from mapmill.options import options
from mapmill_common import VERSION as __version__
from mapmill_common.context import increment, rng
from mapmill_common.errors import (
    ClusterError,
    InputError,
    JobCancelled,
    JobFailed,
    MapmillError,
    OutputError,
    OutputExists,
    UsageError,
)

if TYPE_CHECKING:
    from mapmill.cluster import Cluster, connect, local, on_ray
    from mapmill.dataset import Dataset, Job, last_job
    from mapmill.session.jobs import SkippedRecord
    from mapmill.sources import from_pairs, read_files, read_text
    from mapmill.tables import read_csv, read_json, read_jsonl, read_parquet, read_sql

# These names load at first use, so that the command line and the embedded master start quickly.
_LAZY_NAMES = {
    "cluster": ("Cluster", "connect", "local", "on_ray"),
    "dataset": ("Dataset", "Job", "last_job"),
    "session.jobs": ("SkippedRecord",),
    "sources": ("from_pairs", "read_files", "read_text"),
    "tables": ("read_csv", "read_json", "read_jsonl", "read_parquet", "read_sql"),
}

__all__ = [
    "Cluster", "ClusterError", "Dataset", "InputError", "Job", "JobCancelled", "JobFailed", "MapmillError",
    "OutputError", "OutputExists", "SkippedRecord", "UsageError", "__version__", "connect", "from_pairs",
    "increment", "last_job", "local", "on_ray", "options", "read_csv", "read_files", "read_json",
    "read_jsonl", "read_parquet", "read_sql", "read_text", "rng",
]  # fmt: skip

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module, names in _LAZY_NAMES.items():
            if name in names:
                globals()[name] = getattr(import_module(f"mapmill.{module}"), name)
                return globals()[name]
        raise AttributeError(f"module 'mapmill' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
