"""The same job on more workers, on Compose and on Ray."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing
from functools import partial

import mapmill as mm
from benchmarks.compose import on_compose
from benchmarks.field.engines.mill import Pairs
from benchmarks.network import loopback_only, scratch_home
from benchmarks.reporting import CORES
from benchmarks.scale.comparing import Finding, Settings, compare


def two_workers(settings: Settings) -> Iterator[Finding]:
    with closing(mm.local(workers=1)) as one, closing(mm.local(workers=2)) as two:
        for job, name in (Pairs.wordcount, "text"), (Pairs.median, "sales"):
            ratio, detail = compare(partial(job, settings.work(name)), one, two, settings.repeats)
            yield Finding(f"Time on one worker over two, {job.__name__}", detail, ratio, least=1.8)


def sleeping(settings: Settings) -> Iterator[Finding]:
    count = 8 * max(1, round(10 * settings.scale))
    naps = mm.from_pairs(enumerate([0.1] * count), splits=count).map_values(time.sleep)
    with closing(mm.local(workers=1)) as one, closing(mm.local(workers=8)) as eight:
        ratio, detail = compare(naps.collect, one, eight, settings.repeats)
    yield Finding(f"Time on one worker over eight, {count} tasks that sleep 0.1 s", detail, ratio, least=7)


def compose(settings: Settings) -> Iterator[Finding]:
    """The first repeat uploads the input, so it takes two to see Compose without that."""
    job = partial(Pairs.wordcount, settings.work("text"))
    with on_compose() as containers, closing(mm.local(workers=CORES)) as embedded:
        ratio, detail = compare(job, containers, embedded, settings.repeats)
    yield Finding("Time on Compose over embedded, wordcount", detail, ratio, most=1.15)


def ray(settings: Settings) -> Iterator[Finding]:
    command = loopback_only([sys.executable, "-m", "benchmarks.scale.two_ray_nodes", json.dumps(settings)])
    with scratch_home() as (home, environment):
        subprocess.run(command, env=environment, cwd=home, stdout=sys.stderr, check=True)
        ratio, detail = json.loads((home / "result").read_text())
    yield Finding("Time on two Ray nodes over embedded, wordcount", detail, ratio, most=1.2)
