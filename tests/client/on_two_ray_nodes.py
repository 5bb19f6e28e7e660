"""What test_ray.py runs, in a network with nothing but loopback. It writes what it saw, as JSON."""

import io
import json
import os
import runpy
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir, suppress
from functools import partial
from pathlib import Path
from unittest.mock import patch

import psutil

import mapmill as mm
from mapmill_common.proto.master_pb2 import ListWorkersRequest
from tests.support.harness import is_gone, read_folder, wait_until
from tests.support.isolation import require_only_loopback

HERE = Path.cwd()
EXAMPLES = Path(__file__).parents[2] / "examples"


def words(path, line):
    for word in line.split():
        yield word, 1


def run_jobs(output):
    counts = mm.read_text("text.txt").map(words).reduce("sum")
    lengths = counts.map(lambda word, count: [(word, len(word))])
    counts.join(lengths).map_values(lambda both: both[0] / both[1]).sort().write_text(output)
    return {"counts": counts.to_dict(), "files": repr(read_folder(output))}


def printed_by(example):
    printed = io.StringIO()  # not sys.stdout, where Ray writes its own news
    with patch("sys.argv", [example]):
        runpy.run_path(str(EXAMPLES / example), {"print": partial(print, file=printed)}, "__main__")
    return printed.getvalue()


def run_examples():
    """All but the one whose default is an SQLite file, which no cluster takes."""
    names = {path.name for path in EXAMPLES.glob("*.py")} - {"daily_sales.py"}
    return {name: printed_by(name) for name in sorted(names)}


def example_despite(cluster, worker_pid, fault):
    """The fault comes while that worker holds a task, which its frozen executor cannot finish."""

    def holds_a_task():
        workers = cluster.link.call(cluster.link.master.ListWorkers, ListWorkersRequest()).workers
        return any(worker.busy_slots for worker in workers if worker.info.name.endswith(f":{worker_pid}"))

    with mm.options(backups=False):
        sum_despite("both ready", lambda: None)
    worker = psutil.Process(worker_pid)
    frozen = worker.children()
    for process in frozen:
        process.suspend()
    with mm.options(backups=False), ThreadPoolExecutor(1) as pool:
        printing = pool.submit(printed_by, "wordcount.py")
        try:
            wait_until(holds_a_task, "the worker to hold a task")
            fault()
            wait_until(lambda: is_gone(worker), "the worker to end with its node")
        finally:
            for process in frozen:
                with suppress(psutil.NoSuchProcess):
                    process.resume()
        printed, job = printing.result(), pool.submit(mm.last_job).result()
    return printed, sum(stage.lost_attempts for stage in job.status().stages)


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
    require_only_loopback()
    import ray
    from ray.cluster_utils import Cluster

    def actors(kind):
        found = ray._private.state.actors().values()
        return [actor for actor in found if actor["State"] == "ALIVE" and kind in actor["ActorClassName"]]

    Path("text.txt").write_text("".join(f"w{number % 97} x{number % 5}\n" for number in range(20_000)))
    seen = {"expected": Counter(Path("text.txt").read_text().split())}
    with mm.local(workers=2):
        seen["embedded"] = run_jobs("embedded")
        seen["examples embedded"] = run_examples()

    small = {"num_cpus": 1, "object_store_memory": 100 << 20}
    nodes = Cluster(initialize_head=True, head_node_args={**small, "include_dashboard": False})
    try:
        Path("elsewhere").mkdir()
        with chdir("elsewhere"):
            other = nodes.add_node(**small)
        with mm.on_ray(nodes.address, workers=1, shared="store"):
            seen["with a shared folder"] = run_jobs("shared")
        seen["still connected"] = ray.is_initialized()

        ray.init(address=nodes.address, logging_level="ERROR")
        wait_until(lambda: ray.available_resources().get("CPU") == 2, "the CPUs to be free again")
        try:  # each node has a folder of its own under this path, as machines do
            mm.on_ray(shared="/proc/self/cwd").close()
        except mm.MapmillError as error:
            seen["with a folder on one node"] = str(error)
        wait_until(lambda: not actors("Actor") and ray.available_resources().get("CPU") == 2, "free CPUs")
        with mm.on_ray() as cluster:
            seen["nodes with a worker"] = len({actor["Address"]["NodeID"] for actor in actors("Worker")})
            seen["on ray"] = run_jobs("ray")
            seen["examples on ray"] = run_examples()
            seen["master killed"] = sum_despite("a", lambda: os.kill(actors("Master")[0]["Pid"], 9))
            [far] = [
                actor["Pid"] for actor in actors("Worker") if actor["Address"]["NodeID"] == other.node_id
            ]
            seen["node lost"], seen["attempts lost"] = example_despite(
                cluster, far, lambda: nodes.remove_node(other, allow_graceful=False)
            )
        wait_until(lambda: not actors("Actor"), "the actors to be removed")
        seen["left behind"] = [path.name for path in Path(os.environ["TMPDIR"]).glob("mapmill-ray-*")]
    finally:
        ray.shutdown()
        nodes.shutdown()
    Path(sys.argv[1]).write_text(json.dumps(seen))


if __name__ == "__main__":
    main()
