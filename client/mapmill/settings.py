"""What the environment says about the cluster. An empty variable counts as none."""

import os
from pathlib import Path

from mapmill.arguments import whole_number
from mapmill.options import memory_budget
from mapmill_common.rpc.secret import SECRET_FILE, stored_secret

DEFAULT_ADDRESS = "127.0.0.1:50051"


def master_address() -> str | None:
    return os.environ.get("MAPMILL_MASTER") or None


def given_secret() -> str | None:
    return os.environ.get("MAPMILL_SECRET") or None


def worker_size(workers: int | None = None, memory: int | str | None = None) -> tuple[int | None, int | None]:
    """The slots and memory of a worker that a script starts. Defaults come from the environment."""
    text = os.environ.get("MAPMILL_SLOTS")
    if workers is not None:
        workers = whole_number("workers", workers, 1)
    elif text:
        workers = whole_number("MAPMILL_SLOTS", int(text) if text.isdecimal() else text, 1)
    return workers, memory_budget(os.environ.get("MAPMILL_MEMORY") or None if memory is None else memory)


def state_folder(given: Path | None = None) -> Path:
    home = os.environ.get("XDG_STATE_HOME") or "~/.local/state"
    return Path(given or os.environ.get("MAPMILL_STATE") or Path(home, "mapmill")).expanduser().absolute()


def known_secret(state: Path | None = None) -> str | None:
    """MAPMILL_SECRET, or else the one that a master on this machine has stored."""
    folder = state_folder(state)
    return given_secret() or (stored_secret(folder) if os.path.exists(folder / SECRET_FILE) else None)
