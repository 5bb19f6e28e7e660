"""The image's entry point: `mapmill` with these arguments, or after `python`, a client's script.

The master leaves a copy of its secret in a volume, and the other containers read it from there. So it shows
in no Compose file, image or `docker inspect`.
"""

import os
import sys
from pathlib import Path

from mapmill_common.rpc.secret import stored_secret

SHARED_SECRET = Path("/run/mapmill/secret")


def share_secret() -> None:
    draft = SHARED_SECRET.with_suffix(".draft")
    draft.touch(mode=0o600)
    draft.write_text(stored_secret(os.environ["MAPMILL_STATE"]))
    draft.replace(SHARED_SECRET)


def become_owner_of_current_folder() -> None:
    """So that what a script writes into the host's folder belongs to the host's user."""
    folder = os.stat(".")
    os.setgroups([])
    os.setgid(folder.st_gid)
    os.setuid(folder.st_uid)
    os.environ.update(HOME="/tmp", USER="client")


def main(arguments: list[str]) -> None:
    if not os.environ.get("MAPMILL_SECRET"):
        if arguments[:1] == ["master"]:
            share_secret()
        elif SHARED_SECRET.exists():
            os.environ["MAPMILL_SECRET"] = SHARED_SECRET.read_text()
        elif os.environ.get("MAPMILL_MASTER"):
            sys.exit(
                "mapmill: no secret yet: start the cluster with `docker compose up`, or set MAPMILL_SECRET"
            )
    if arguments[:1] != ["python"]:
        arguments = ["mapmill", *arguments]
    elif os.getuid() == 0:
        become_owner_of_current_folder()
    os.execvp(arguments[0], arguments)


if __name__ == "__main__":
    main(sys.argv[1:])
