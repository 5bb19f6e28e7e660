"""What the environment says about the cluster. An empty variable counts as none."""

import os
from pathlib import Path

from mapmill_common.secret import SECRET_FILE, stored_secret

DEFAULT_ADDRESS = "127.0.0.1:50051"


def master_address() -> str | None:
    return os.environ.get("MAPMILL_MASTER") or None


def given_secret() -> str | None:
    return os.environ.get("MAPMILL_SECRET") or None


def state_folder(given: Path | None = None) -> Path:
    home = os.environ.get("XDG_STATE_HOME") or "~/.local/state"
    return Path(given or os.environ.get("MAPMILL_STATE") or Path(home, "mapmill")).expanduser().absolute()


def known_secret(state: Path | None = None) -> str | None:
    """The given secret, or else the one that a master on this machine has stored."""
    folder = state_folder(state)
    return given_secret() or (stored_secret(folder) if os.path.exists(folder / SECRET_FILE) else None)
