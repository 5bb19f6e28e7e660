"""Rows for mincemeat, Streaming and the command line. Their times include starting up, as a user's would."""

import io
import shlex
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import mapmill as mm
import mincemeat
from benchmarks.answers import digest
from benchmarks.wide.functions import add_up, words
from benchmarks.wide.row import Case, Row, groups
from benchmarks.wide.sources import lines
from tests.support.harness import MAPMILL, RealCluster, environment, free_port

_MAPPER = """
import sys
for line in sys.stdin:
    for word in line.split():
        sys.stdout.write(f"{word.lower()}\\t1\\n")
"""
_REDUCER = """
import itertools, operator, sys
for word, pairs in itertools.groupby((line.split("\\t") for line in sys.stdin), operator.itemgetter(0)):
    sys.stdout.write(f"{word}\\t{sum(int(count) for _, count in pairs)}\\n")
"""


def shell(script: str, **variables: str) -> bytes:
    command = ["bash", "-e", "-o", "pipefail", "-c", script]
    # Unbuffered output would slow the scripts of both sides several times over.
    done = subprocess.run(command, env=environment(**variables, PYTHONUNBUFFERED=""), capture_output=True)
    if done.returncode:
        raise RuntimeError(f"{script} failed:\n{done.stderr.decode(errors='replace')}")
    return done.stdout


def quoted(*arguments: object) -> str:
    return shlex.join(map(str, arguments))


def run_mincemeat(case: Case) -> Any:
    server = mincemeat.Server()
    server.datasource, server.mapfn, server.reducefn = case.given, words, add_up
    return server.run_server(password="benchmark", port=free_port())


@contextmanager
def scripts(_: Path) -> Iterator[list[str]]:
    """The commands of the mapper and the reducer."""
    with TemporaryDirectory() as folder:
        paths = {Path(folder, "mapper.py"): _MAPPER, Path(folder, "reducer.py"): _REDUCER}
        for path, source in paths.items():
            path.write_text(source)
        yield [quoted(sys.executable, path) for path in paths]


def run_streaming(case: Case) -> None:
    mapper, reducer = case.given
    flags = ["-input", case.folder, "-output", case.out, "-mapper", mapper, "-reducer", reducer]
    shell(quoted(*MAPMILL, "streaming", *flags, "-numReduceTasks", 2))


def run_pipeline(case: Case) -> None:
    mapper, reducer = case.given
    case.out.mkdir()
    shell(f"cat {quoted(case.folder)}/* | {mapper} | LC_ALL=C sort | {reducer} > {quoted(case.out / 'part')}")


@contextmanager
def master_with_a_job(_: Path) -> Iterator[dict[str, str]]:
    """The variables that lead to it."""
    with TemporaryDirectory() as folder:
        real = RealCluster(folder, workers=1)
        try:
            with real.connect():
                mm.from_pairs({"one": 1}).count()
            yield real.variables
        finally:
            with redirect_stdout(io.StringIO()):  # it prints its logs
                real.close()


def put_and_get(case: Case) -> None:
    fs = quoted(*MAPMILL, "fs")
    shell(
        f"{fs} put {quoted(case.folder)} copy; {fs} get copy {quoted(case.out)}; {fs} rm -r copy",
        **case.given,
    )


def command(*arguments: str, shows: str) -> Row:
    """Beside a Python that only prints, which no command of ours can beat."""
    return Row(
        f"cli-{arguments[0].lstrip('-')}",
        lambda case: shell(quoted(*MAPMILL, *arguments), **case.given),
        lambda _: shell(quoted(sys.executable, "-c", f"print({shows!r})")),
        "cli-help",
        records=0,
        given=master_with_a_job,
        answer=lambda _, output: shows.encode() in output.lower(),
    )


ROWS = [
    Row(
        "mincemeat",
        run_mincemeat,
        lambda case: {word: add_up(word, ones) for word, ones in groups(words, case.given.items()).items()},
        "mincemeat",
        2_000_000,
        source="text",
        given=lambda folder: nullcontext(dict(enumerate(line for _, line in lines(folder)))),
        least=1.5,
    ),
    Row(
        "streaming",
        run_streaming,
        run_pipeline,
        "streaming",
        2_000_000,
        "text",
        scripts,
        lambda case, _: sorted(line for _, line in lines(case.out)),
        least=1.5,
    ),
    Row(
        "cli-fs",
        put_and_get,
        lambda case: shell(quoted("cp", "-r", case.folder, case.out)),
        "cli-fs",
        source="text",
        given=master_with_a_job,
        answer=lambda case, _: digest(case.out),
    ),
    command("--help", shows="usage")._replace(given=lambda _: nullcontext({})),
    command("jobs", shows="succeeded"),
    command("status", shows="worker"),
    command("workers", shows="heartbeat"),
]
