"""Flags that several commands share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from mapmill import settings
from mapmill.cluster import Cluster, connect

MasterFlag = Annotated[str, Parameter(env_var="MAPMILL_MASTER", help="The master's HOST:PORT.")]
StateFlag = Annotated[
    Path | None,
    Parameter(
        env_var="MAPMILL_STATE",
        help="The master's state folder, whose secret is used unless MAPMILL_SECRET is set. "
        "Default: ~/.local/state/mapmill.",
    ),
]
JsonFlag = Annotated[bool, Parameter(help="Print JSON, for scripts.", show_default=False)]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class ClusterFlags:
    master: MasterFlag = settings.DEFAULT_ADDRESS
    state: StateFlag = None

    def connect(self) -> Cluster:
        return connect(self.master, settings.known_secret(self.state))


LOCAL = ClusterFlags()
