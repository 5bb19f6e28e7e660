"""What faults cost, and how soon they are noticed: python -m benchmarks.faults

Eight real workers run a job whose tasks sleep, once in quiet and once under each fault. A detection time runs
from the fault until the victim's task begins on another worker, with backups off.
"""

import argparse
import io
import os
import random
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, redirect_stderr, redirect_stdout
from pathlib import Path

import mapmill as mm
from benchmarks.targets import Target, report
from tests.support.harness import RealCluster, wait_until
from tests.system.chaos.relay import Relay
from tests.system.faults.gates import Gate

WORKERS = 8
SLOWNESS = 10
DOWN_SECONDS = 2.0


def timed_job(seconds: int, fault: Callable[[], object] = lambda: None, slow_pid: int = 0) -> float:
    """Tasks take half a second to one and a half. The fault comes half-way."""

    def sleep(length: float) -> None:
        time.sleep(length * (SLOWNESS if os.getppid() == slow_pid else 1))

    dice = random.Random(0)
    lengths = [dice.uniform(0.5, 1.5) for _ in range(WORKERS * seconds)]
    began = time.monotonic()
    job = mm.from_pairs(enumerate(lengths), splits=len(lengths)).map_values(sleep).submit()
    time.sleep(seconds / 2)
    fault()
    job.wait()
    return time.monotonic() - began


def costs(folder: Path, seconds: int) -> list[Target]:
    with RealCluster(folder, workers=WORKERS) as real, real.connect():
        downtime = 0.0

        def restart_master() -> None:
            nonlocal downtime
            killed_at = time.monotonic()
            real.master.kill()
            time.sleep(DOWN_SECONDS)
            real.master.start()
            real.wait_for_master()
            downtime = time.monotonic() - killed_at

        timed_job(3)  # so that every executor has started
        quiet = timed_job(seconds)
        killed = timed_job(seconds, real.workers[0].restart)
        restarted = timed_job(seconds, restart_master)
        slowed = timed_job(seconds, slow_pid=real.workers[0].pid)
    ideal = quiet * WORKERS / (WORKERS - 1 + 1 / SLOWNESS)
    return [
        Target(f"a killed worker: {killed:.1f} s against {quiet:.1f} s", killed / quiet - 1, 0.05, "{:+.1%}"),
        Target(f"a slow worker: {slowed:.1f} s against {ideal:.1f} s", slowed / ideal - 1, 0.15, "{:+.1%}"),
        Target(f"a master restart, past {downtime:.1f} s down", restarted - quiet - downtime, 3, "{:+.1f} s"),
    ]


def detection_seconds(folder: Path, fault: str) -> float:
    with RealCluster(folder) as real, real.connect(), ExitStack() as stack:
        relay = stack.enter_context(closing(Relay(int(real.address.split(":")[1]))))
        victim, gate = real.add_worker(MAPMILL_MASTER=relay.address), Gate(folder / "gate")
        wait = gate.wait
        with mm.options(backups=False):
            mm.from_pairs({0: 0}).map_values(lambda _: wait()).submit()
            gate.await_arrival()
            real.add_worker()
            mm.from_pairs({0: 0}).map_values(str).collect()  # the other worker is ready
        struck_at = time.monotonic()
        if fault == "killed":
            victim.kill()
        elif fault == "frozen":
            victim.pause()
        else:
            stack.enter_context(relay.stalled())
        wait_until(lambda: len(gate.arrivals()) > 1, "the task to run again")
        return time.monotonic() - struck_at


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=30, help="about how long the quiet job takes")
    seconds = parser.parse_args().seconds
    print(f"four jobs of about {seconds} s, and three short ones", flush=True)
    logs = io.StringIO()
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(logs), redirect_stderr(logs):
        targets = costs(Path(folder), seconds)
        for fault, bound in (("killed", 2), ("frozen", 10), ("cut-off", 10)):
            found = detection_seconds(Path(folder, fault), fault)
            targets.append(Target(f"a {fault} worker's task runs again after", found, bound, "{:.2f} s"))
    report(*targets)


if __name__ == "__main__":
    main()
