"""Time mapmill beside PySpark, Dask and Ray, with a loop, a process pool and DuckDB as floors.

Every trial has a fresh process and cluster, warmed on a small input. A cold trial is timed from the launch of
its process to the answer. The exit status is 1 if answers differ, an engine fails, or mapmill times out.
"""

import argparse
import json
import os
import pickle
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from benchmarks import inputs
from benchmarks.answers import agree, digest
from benchmarks.field.environments import environment_for, python_of
from benchmarks.field.lineup import ENGINES, WORKLOADS, entrants
from benchmarks.field.report import Trial, report
from benchmarks.network import is_loopback_only, loopback_only, scratch_home
from benchmarks.reporting import CORES, MACHINE, add_selection, command_line, conditions, figure, progress
from benchmarks.watching import run_watched

_SAMPLE_SCALE = 0.002


def parse() -> argparse.Namespace:
    parser = command_line(__doc__, WORKLOADS)
    add_selection(parser, "--engines", ENGINES)
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument(
        "--timeout", type=float, help="seconds for a trial; default 120, and more above scale 1"
    )
    parser.add_argument("--data", type=Path, help="the inputs' folder; missing ones are made there")
    parser.add_argument("--json", type=Path, help="a file for every trial's figures")
    parser.add_argument("--chart", type=Path, help="an SVG file to draw")
    return parser.parse_args()


def isolate(arguments: argparse.Namespace) -> None:
    """Install while there is a network. Then, if any peer is to run, start again without one."""
    cells = [(engine, name) for name in arguments.only for engine in entrants(name, arguments.engines)]
    if not cells:
        sys.exit("none of these engines runs any of these workloads")
    for environment in {environment_for(*cell) for cell in cells} | {"full" if arguments.chart else None}:
        python_of(environment)
    if any(ENGINES[engine].installed_apart for engine, _ in cells) and not is_loopback_only():
        command = loopback_only([sys.executable, *sys.orig_argv[1:]])
        os.execvp(command[0], command)


def run_trial(workload: str, engine: str, data: Path, sample: Path, timeout: float) -> tuple[Trial, Any]:
    python = python_of(environment_for(engine, workload))
    with scratch_home() as (home, environment):
        words = [ENGINES[engine].form, workload, CORES, data, sample, time.time()]
        command = [python, "-m", "benchmarks.field.trial", *map(str, words)]
        status, peak_bytes = run_watched(command, environment, home / "log", timeout)
        if status != 0:
            progress((home / "log").read_text(errors="replace")[-3000:])
            return Trial(workload, engine, "failed" if status else "timeout", None, peak_bytes), None
        seconds, answer = pickle.loads((home / "result").read_bytes())
        answer = digest(answer) if isinstance(answer, Path) else answer
    return Trial(workload, engine, "done", seconds, peak_bytes), answer


def run_trials(arguments: argparse.Namespace) -> list[Trial]:
    names = {name for workload in arguments.only for name in WORKLOADS[workload]}
    data = inputs.prepare(names, arguments.seed, arguments.scale, arguments.data)
    sample = inputs.prepare(names, 0, _SAMPLE_SCALE)
    timeout = arguments.timeout or 120 * max(1, arguments.scale)
    trials: list[Trial] = []
    first_answers: dict[str, tuple[str, Any]] = {}
    for repeat in range(arguments.repeats):
        for workload in arguments.only:
            for engine in entrants(workload, arguments.engines, repeat):
                if any(trial[:3] == (workload, engine, "timeout") for trial in trials):
                    continue
                trial, answer = run_trial(workload, engine, data, sample, timeout)
                if trial.outcome == "done":
                    witness, expected = first_answers.setdefault(workload, (engine, answer))
                    if not agree(answer, expected):
                        progress(f"{engine} and {witness} give different answers to {workload}")
                        trial = trial._replace(outcome="mismatch", seconds=None)
                progress(
                    f"{repeat + 1} {workload:14}{engine:17}{figure(trial.seconds, ' s') or trial.outcome}"
                )
                trials.append(trial)
    return trials


def main() -> int:
    arguments = parse()
    isolate(arguments)
    trials = run_trials(arguments)
    title = f"{MACHINE}, inputs from {arguments.data.name}" if arguments.data else conditions(arguments)
    print(f"{title}\n\n{report(trials)}", flush=True)
    record = json.dumps({"conditions": title, "trials": [trial._asdict() for trial in trials]}, indent=1)
    if arguments.json:
        arguments.json.write_text(record + "\n")
    if arguments.chart:
        command = [python_of("full"), "-m", "benchmarks.field.chart", str(arguments.chart.resolve())]
        subprocess.run(command, input=record, text=True, cwd=inputs.ROOT, check=True)
    peers_timeouts = [
        one for one in trials if one.outcome == "timeout" and ENGINES[one.engine].installed_apart
    ]
    return int(any(trial.outcome != "done" and trial not in peers_timeouts for trial in trials))


if __name__ == "__main__":
    sys.exit(main())
