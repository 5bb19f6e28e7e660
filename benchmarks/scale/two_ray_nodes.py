"""The part of the Ray comparison that runs in a network with nothing but loopback."""

import json
import sys
from contextlib import closing
from functools import partial
from pathlib import Path

import mapmill as mm
from benchmarks.field.engines.mill import Pairs
from benchmarks.network import require_loopback_only
from benchmarks.reporting import CORES
from benchmarks.scale.comparing import Settings, compare


def main(settings: Settings) -> None:
    require_loopback_only()
    from ray.cluster_utils import Cluster

    job = partial(Pairs.wordcount, settings.work("text"))
    each = max(1, CORES // 2)
    node = {"num_cpus": each, "object_store_memory": 100 << 20}
    nodes = Cluster(initialize_head=True, head_node_args={**node, "include_dashboard": False})
    try:
        nodes.add_node(**node)
        with (
            closing(mm.on_ray(nodes.address, shared="store")) as actors,
            closing(mm.local(workers=2 * each)) as embedded,
        ):
            Path("result").write_text(json.dumps(compare(job, actors, embedded, settings.repeats)))
    finally:
        nodes.shutdown()


if __name__ == "__main__":
    main(Settings(*json.loads(sys.argv[1])))
