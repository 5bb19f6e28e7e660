"""Run the job, and say how it ended with Hadoop's exit codes."""

import sys
import warnings

from mapmill.display.text import printable
from mapmill.session.current import current_session
from mapmill.streaming.flags import USAGE, WITHOUT_EFFECT, Flags, parse
from mapmill.streaming.settings import BadSetting, Settings
from mapmill_common.errors import JobFailed, MapmillError, OutputExists, UsageError

_STATUSES: dict[type[BaseException], int] = {
    JobFailed: 1,
    FileNotFoundError: 2,
    BadSetting: 3,
    UsageError: 3,
    OutputExists: 4,
    MapmillError: 5,
    OSError: 5,
    KeyboardInterrupt: 6,
}


def run_streaming(arguments: list[str]) -> int:
    try:
        flags = parse(arguments)
    except UsageError as error:
        _say(f"{error}; `mapmill streaming -help` lists the flags")
        return 1
    if flags.help:
        print(USAGE)
        return 0
    try:
        _run(flags)
    except tuple(_STATUSES) as error:
        _say(str(error) or "interrupted")
        return next(status for kind, status in _STATUSES.items() if isinstance(error, kind))
    return 0


def _run(flags: Flags) -> None:
    settings = Settings(flags)
    cluster = current_session()  # an embedded cluster starts while the modules below load
    from mapmill.planning.stages import explanation
    from mapmill.session.jobs import JobHandle
    from mapmill.session.submission import submit
    from mapmill.streaming.key_parts import ignored_options
    from mapmill.streaming.translation import Translation

    planned = Translation(flags, settings).job(cluster)
    notes = [f"-{flag} has no effect" for flag in WITHOUT_EFFECT if flag in flags.single]
    for note in (*notes, *ignored_options(settings)):
        _say(note)
    if flags.verbose:
        print(explanation(planned), file=sys.stderr)
    job = submit(cluster, planned, JobHandle)
    if not planned.leased:
        print(job.id)
        return
    with warnings.catch_warnings(action="ignore"):  # warnings are printed below, as plain text
        job.wait()
    for warning in job.status().warnings:
        _say(warning)
    for name, count in job.counters.items():
        print(f"{printable(name)}={count}", file=sys.stderr)


def _say(text: str) -> None:
    print("mapmill streaming:", printable(text, keep="\n\t"), file=sys.stderr)
