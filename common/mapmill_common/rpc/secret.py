"""The cluster's one secret: where it comes from, and what a short one is good for.

Anyone who can reach a port gets a certificate to test guesses against. So a short secret is mixed with a
random key that only this user can read, and works on loopback alone.
"""

import ipaddress
import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from mapmill_common.errors import UsageError

MIN_NETWORK_LENGTH = 20
SECRET_FILE = "secret"


def new_secret() -> str:
    return secrets.token_hex(24)


def stored_secret(state_folder: str | os.PathLike[str]) -> str:
    """The secret in a master's state folder, made at first use."""
    return _read_or_make(Path(state_folder, SECRET_FILE))


def is_short(secret: str) -> bool:
    return len(secret) < MIN_NETWORK_LENGTH


def check_reach(secret: str, address: str) -> None:
    """Refuse a short secret for a HOST:PORT that is not on loopback."""
    if is_short(secret) and not is_loopback(address):
        raise UsageError(
            f"a secret of under {MIN_NETWORK_LENGTH} characters works only for one user on one machine, "
            f"on 127.0.0.1, and not on {address}. For a network, make one with `mapmill secret --new` "
            "and give it to the master, the workers and the clients"
        )


def is_loopback(address: str) -> bool:
    host = address.rpartition(":")[0].strip("[]")
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def key_material(secret: str) -> bytes:
    """What the certificate authority is derived from."""
    if is_short(secret):
        config = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
        secret += _read_or_make(Path(config, "mapmill", "local-key"))
    return secret.encode(errors="surrogateescape")


def _read_or_make(path: Path) -> str:
    try:
        if not path.exists():
            _make(path)
        secret = path.read_text(encoding="utf-8").strip()
    except OSError as error:
        raise UsageError(f"cannot keep a secret in {path}: {error.strerror}") from error
    if not secret:
        raise UsageError(f"{path} should hold a secret, but is empty: delete it to have a new one made")
    return secret


def _make(path: Path) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=path.parent, prefix=".") as draft:
        draft.write(new_secret() + "\n")
        draft.flush()
        os.fsync(draft.fileno())
        # A link never replaces, so processes that start together agree on the first one's secret.
        with suppress(FileExistsError):
            os.link(draft.name, path)
