"""Run a job again and again under faults, and compare its output with that of a quiet run."""

import argparse
import hashlib
import io
import random
import signal
import sys
import tempfile
import time
from contextlib import ExitStack, redirect_stderr, redirect_stdout
from pathlib import Path

from tests.system.chaos import job
from tests.system.chaos.clusters import Containers, Processes
from tests.system.chaos.runs import Plan, Runner
from tests.system.deploy.compose import compose_command

CLUSTERS = {"compose": Containers, "processes": Processes}


def describe(output):
    digest = hashlib.sha256(repr(sorted(output.items())).encode()).hexdigest()[:12]
    return f"{len(output)} files, {sum(map(len, output.values()))} bytes, sha256 {digest}"


def run_with_faults(runner, seed, kinds, quiet_output):
    """Print what was done, and give the number of faults that struck while the job ran."""
    plan, started = Plan.from_seed(seed, kinds), time.monotonic()
    where = "the store" if plan.to_shared else "the client"
    print(f"seed {seed}: backups {'on' if plan.backups else 'off'}, output to {where}")
    status = None
    try:
        status, output = runner.run(f"seed-{seed}", plan)
    finally:
        landed = [f for f in plan.faults if f.struck_at and (not status or f.struck_at < status.ended_at)]
        for fault in plan.faults:
            late = "" if fault in landed else " (missed the job)"
            print(f"  at {fault.progress:3.0%}: {fault.kind} {fault.node}, up to {fault.seconds:.1f} s{late}")
    lost = sum(stage.lost_attempts for stage in status.stages)
    seconds = f"{status.ended_at - status.submitted_at:.1f} s, {time.monotonic() - started:.1f} s in all"
    print(f"  {lost} attempts lost, {seconds}; {describe(output)}")
    assert landed, "no fault struck while the job ran, so this run shows nothing"
    assert output == quiet_output, "the output differs from the quiet run's"
    assert status.counters["sales"] == job.SALES, f"{status.counters['sales']} sales were counted"
    return len(landed)


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.system.chaos", description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="the first run's seed")
    parser.add_argument("--on", choices=CLUSTERS, help="default: compose, where there is Docker")
    flags = parser.parse_args()
    if flags.runs < 1:
        parser.error("--runs must be 1 or more")
    on = flags.on or ("compose" if compose_command() else "processes")
    if on == "compose" and not compose_command():
        parser.error("--on compose needs Docker and Compose")
    sys.stdout.reconfigure(line_buffering=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the cluster is taken down

    with ExitStack() as stack:
        # The cluster's logs, and the client's notes on a master that is away, matter only after a failure.
        noise = io.StringIO()
        stack.enter_context(redirect_stderr(noise))
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="mapmill-chaos-")))
        print(f"starting a cluster on {on}")
        cluster = CLUSTERS[on](folder, stack)
        seed, faults = flags.seed, 0
        try:
            runner = Runner(cluster, folder, stack)
            _, quiet_output = runner.run("quiet", Plan())
            job.check_against_plain_python(runner.input, quiet_output)
            print(f"quiet run: {describe(quiet_output)}")
            for seed in range(flags.seed, flags.seed + flags.runs):
                faults += run_with_faults(runner, seed, cluster.FAULTS, quiet_output)
            print(f"{flags.runs} of {flags.runs} runs gave the same bytes, under {faults} faults")
        except BaseException:
            print(f"{cluster.logs()}--- client\n{noise.getvalue()[-3000:]}")
            print(f"FAILED. To repeat: python -m tests.system.chaos --on {on} --runs 1 --seed {seed}")
            raise
        finally:
            with redirect_stdout(noise):
                stack.close()


if __name__ == "__main__":
    main()
