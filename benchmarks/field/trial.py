"""One engine on one workload, in a process of its own that imports nothing else."""

import importlib
import pickle
import sys
import time
from pathlib import Path

from benchmarks.field.workloads import Work


def main(form: str, workload: str, cores: str, data: str, sample: str, launched_at: str) -> None:
    module, name = form.split(".")
    engine = getattr(importlib.import_module(f"benchmarks.field.engines.{module}"), name)()
    work = Work(Path(data), Path.cwd() / "out", splits=None if workload == "tiny-default" else 1)
    with engine.start(int(cores)):
        if workload.startswith("cold"):
            answer = engine.tiny(work)
            seconds = time.time() - float(launched_at)
        else:
            job = getattr(engine, workload.partition("-")[0])
            for number in range(2):  # so that every worker has started and imported what the job needs
                job(Work(Path(sample), Path.cwd() / f"warm-{number}", rounds=1, tasks=10))
            times = []
            for _ in range(25 if workload.startswith("tiny") else 1):
                started = time.perf_counter()
                answer = job(work)
                times.append(time.perf_counter() - started)
            seconds = sorted(times)[len(times) // 2]
        Path("result").write_bytes(pickle.dumps((seconds, answer)))
        time.sleep(0.25)  # so that the memory of even the shortest trial is sampled


if __name__ == "__main__":
    main(*sys.argv[1:])
