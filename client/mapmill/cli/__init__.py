"""The `mapmill` command. Each command imports what it needs when it runs, so that all start quickly."""

import os
import signal
import sys
from collections.abc import Callable
from typing import NoReturn

from cyclopts import App, CycloptsError, Group, Parameter

from mapmill.cli import files, jobs, secret, services, streaming
from mapmill.display.text import printable
from mapmill_common import VERSION
from mapmill_common.errors import MapmillError, UsageError

app = App(
    name="mapmill",
    version=VERSION,
    help="MapReduce for plain Python functions.",
    help_epilogue="Exit status: 0 done, 1 the job or the command failed, 2 wrong usage.",
    default_parameter=Parameter(negative=()),
)
_RUN, _USE = Group.create_ordered("Run a cluster"), Group.create_ordered("Use a cluster")
_COMMANDS: list[tuple[Group, list[Callable[..., object]]]] = [
    (_RUN, [services.master, services.worker, secret.secret, secret.certs]),
    (_USE, [jobs.jobs, jobs.status, jobs.logs, jobs.cancel, jobs.workers, streaming.streaming]),
]
for _group, _commands in _COMMANDS:
    for _order, _command in enumerate(_commands):
        app.command(_command, group=_group, sort_key=_order)
files.app.group = _USE
app.command(files.app)


def main() -> NoReturn:
    for name, value in list(os.environ.items()):
        if name.startswith("MAPMILL_") and not value:  # Compose passes unset variables as empty
            del os.environ[name]
    if sys.argv[1:2] == ["streaming"]:  # Hadoop's flags and exit codes follow rules of their own
        sys.exit(streaming.streaming(*sys.argv[2:]))
    run(app, "mapmill")


def run(commands: App, program: str) -> NoReturn:
    """Run the command that the arguments name, and exit with its status."""
    try:
        command, arguments, _ = commands.parse_args(sys.argv[1:], exit_on_error=False)
        status = command(*arguments.args, **arguments.kwargs) or 0
        sys.stdout.flush()
    except CycloptsError:  # cyclopts has printed the error
        status = 2
    except BrokenPipeError:  # as in `mapmill fs cat big.txt | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 128 + signal.SIGPIPE
    except (MapmillError, OSError) as error:
        print(f"{program}:", printable(str(error), keep="\n\t"), file=sys.stderr)
        status = 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        status = 128 + signal.SIGINT
    sys.exit(status)
