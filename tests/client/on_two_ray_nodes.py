"""What test_ray.py runs, in a network with nothing but loopback. It writes what it saw, as JSON."""

import json
import os
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

import mapmill as mm
from tests.harness import read_folder, wait_until

HERE = Path.cwd()


def words(path, line):
    for word in line.split():
        yield word, 1


def run_jobs(output):
    counts = mm.read_text("text.txt").map(words).reduce("sum")
    lengths = counts.map(lambda word, count: [(word, len(word))])
    counts.join(lengths).map_values(lambda both: both[0] / both[1]).sort().write_text(output)
    return {"counts": counts.to_dict(), "files": repr(read_folder(output))}


def gated_sum(gate):
    """Each task waits at the gate, and leaves the pid of the actor that runs it."""

    def held(number, _):
        (gate / f"pid-{os.getppid()}").touch()
        while not (gate / "open").exists():
            time.sleep(0.01)
        yield "sum", number

    return mm.from_pairs(dict.fromkeys(range(100)), splits=10).map(held).reduce("sum").to_dict()


def sum_despite(name, fault):
    (gate := HERE / name).mkdir()
    with ThreadPoolExecutor() as pool:
        summing = pool.submit(gated_sum, gate)
        try:
            wait_until(lambda: len(list(gate.glob("pid-*"))) == 2, "both workers to hold a task")
            fault()
        finally:
            (gate / "open").touch()
        return summing.result()["sum"]


def main():
    # Ray looks for outside hosts whatever its settings say.
    assert [name for name, link in psutil.net_if_stats().items() if link.isup] == ["lo"]
    import ray
    from ray.cluster_utils import Cluster

    def actors(kind):
        found = ray._private.state.actors().values()
        return [actor for actor in found if actor["State"] == "ALIVE" and kind in actor["ActorClassName"]]

    Path("text.txt").write_text("".join(f"w{number % 97} x{number % 5}\n" for number in range(20_000)))
    seen = {"expected": Counter(Path("text.txt").read_text().split())}
    with mm.local(workers=2):
        seen["embedded"] = run_jobs("embedded")

    small = {"num_cpus": 1, "object_store_memory": 100 << 20}
    nodes = Cluster(initialize_head=True, head_node_args={**small, "include_dashboard": False})
    try:
        other = nodes.add_node(**small)
        with mm.on_ray(nodes.address, workers=1, shared="store"):
            seen["with a shared folder"] = run_jobs("shared")
        seen["still connected"] = ray.is_initialized()

        ray.init(address=nodes.address, logging_level="ERROR")
        wait_until(lambda: ray.available_resources().get("CPU") == 2, "the CPUs to be free again")
        with mm.on_ray():
            seen["nodes with a worker"] = len({actor["Address"]["NodeID"] for actor in actors("Worker")})
            seen["on ray"] = run_jobs("ray")
            seen["master killed"] = sum_despite("a", lambda: os.kill(actors("Master")[0]["Pid"], 9))
            seen["node lost"] = sum_despite("b", lambda: nodes.remove_node(other, allow_graceful=False))
        wait_until(lambda: not actors("Actor"), "the actors to be removed")
        seen["left behind"] = [path.name for path in Path(os.environ["TMPDIR"]).glob("mapmill-ray-*")]
    finally:
        ray.shutdown()
        nodes.shutdown()
    Path(sys.argv[1]).write_text(json.dumps(seen))


if __name__ == "__main__":
    main()
