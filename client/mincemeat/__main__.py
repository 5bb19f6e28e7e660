"""The command that starts a worker."""

import logging
from typing import Annotated

from cyclopts import App, Parameter

from mapmill.cli import run
from mapmill.cli.services import log_to_stderr
from mapmill_common import VERSION
from mincemeat.client import Client
from mincemeat.ports import DEFAULT_PORT, LOOPBACK

app = App(name="mincemeat.py", version=VERSION, default_parameter=Parameter(negative=()))


@app.default
def work(
    host: str = LOOPBACK,
    /,
    *,
    password: Annotated[str, Parameter(alias="-p", env_var="MAPMILL_SECRET", allow_leading_hyphen=True)] = "",
    port: Annotated[int, Parameter(alias="-P")] = DEFAULT_PORT,
    slots: int = 1,
    verbose: Annotated[bool, Parameter(alias="-v")] = False,
    loud: Annotated[bool, Parameter(alias="-V")] = False,
) -> None:
    """Work for a mincemeat server until its job is over. With no server there, exit after 10 seconds.

    Args:
        host: The server's host.
        password: The password that run_server was given.
        port: The server's port.
        slots: How many tasks run side by side.
        verbose: Say when the worker joins and leaves.
        loud: Say also why a connection failed.
    """
    log_to_stderr(logging.WARNING)
    if loud or verbose:
        logging.getLogger("mincemeat").setLevel(logging.DEBUG if loud else logging.INFO)
    client = Client()
    client.password, client.slots = password, slots
    client.conn(host, port)


if __name__ == "__main__":
    run(app, "mincemeat")
