"""`mapmill secret` and `mapmill certs`."""

from pathlib import Path

from mapmill import settings
from mapmill.cli.flags import StateFlag
from mapmill_common.rpc.secret import new_secret, stored_secret


def secret(*, new: bool = False, state: StateFlag = None) -> None:
    """Print the cluster's secret: MAPMILL_SECRET, or else the one in the state folder.

    Whoever holds it can run code on every worker. If none is stored yet, one is made for the master to use.

    Args:
        new: Print a fresh random secret instead, and store nothing.
    """
    print(new_secret() if new else cluster_secret(state))


def certs(folder: Path, /, *, state: StateFlag = None) -> None:
    """Write PEM files that let grpcurl, or a client in any language, reach the master.

    They give the same rights as the secret.

    Args:
        folder: Where to write them.
    """
    from mapmill_common.rpc.tls import write_certs

    print(*write_certs(cluster_secret(state), folder), sep="\n")


def cluster_secret(state: Path | None) -> str:
    return settings.given_secret() or stored_secret(settings.state_folder(state))
