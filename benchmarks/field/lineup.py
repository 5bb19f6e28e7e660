"""The workloads, and which engine runs which."""

from typing import NamedTuple

WORKLOADS = {
    "wordcount": ["text"],
    "median": ["sales"],
    "sort": ["records"],
    "join": ["sales", "users"],
    "pagerank": ["graph"],
    "tiny": [],
    "tiny-default": [],
    "tasks": [],
    "cold": [],
    "cold-pandas": [],
}
"""With the inputs of each. Every engine runs `tiny` as one split, and `tiny-default` in as many as it likes.
`cold` runs where pandas is not installed, and `cold-pandas` where it is."""


class Engine(NamedTuple):
    form: str
    """A module and class in `engines`."""
    workloads: str
    far_off: str = ""
    """Where another engine is known to be much faster, so that one run is enough."""
    installed_apart: bool = True


# Spark and Ray Data need pandas, or start so slowly that it makes no difference.
ENGINES = {
    "mapmill": Engine("mill.Pairs", " ".join(WORKLOADS), installed_apart=False),
    "mapmill-batches": Engine("mill.Batches", "wordcount join", installed_apart=False),
    "spark": Engine(
        "spark.Spark", "wordcount median sort join pagerank tiny tasks cold-pandas", "tiny tasks cold-pandas"
    ),
    "dask": Engine("dask_bags.Pool", "wordcount median join tiny cold cold-pandas", "median"),
    "dask-frequencies": Engine("dask_bags.Frequencies", "wordcount"),
    "dask-cluster": Engine("dask_bags.Cluster", "tiny tiny-default tasks cold cold-pandas"),
    "ray": Engine("ray_data.Ray", "wordcount sort tiny tasks cold-pandas", "tiny cold-pandas"),
    "ray-by-hand": Engine("ray_data.ByHand", "wordcount"),
    "loop": Engine("by_hand.Loop", "wordcount median sort join pagerank tiny", installed_apart=False),
    "pool": Engine("by_hand.Pool", "wordcount median", installed_apart=False),
    "duckdb": Engine("duck.Duck", "wordcount median sort join"),
}


def entrants(workload: str, engines: list[str], repeat: int = 0) -> list[str]:
    """Every other repeat runs backward, so that no engine always follows the same one."""
    chosen = [name for name in engines if workload in ENGINES[name].workloads.split()]
    if repeat:
        chosen = [name for name in chosen if workload not in ENGINES[name].far_off.split()]
    return chosen[::-1] if repeat % 2 else chosen
