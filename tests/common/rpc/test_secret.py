import stat
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from mapmill_common.errors import UsageError
from mapmill_common.rpc.channels import bind
from mapmill_common.rpc.connection import Connection
from mapmill_common.rpc.secret import is_short, key_material, new_secret, stored_secret


def test_processes_that_start_together_get_one_private_secret(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        (secret,) = set(pool.map(stored_secret, [tmp_path / "state"] * 8))
    assert not is_short(secret)
    assert {p.name: stat.S_IMODE(p.stat().st_mode) for p in tmp_path.rglob("*")} == {
        "state": 0o700,
        "secret": 0o600,
    }


def test_only_a_short_secret_depends_on_the_user(tmp_path, monkeypatch):
    def materials(user):
        monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / user))
        return key_material("changeme"), key_material(long)

    long = new_secret()
    first, other = materials("first"), materials("other")
    assert first == materials("first")
    assert first[0] != other[0] and first[1] == other[1]


def test_a_short_secret_is_refused_beyond_loopback():
    server = grpc.server(ThreadPoolExecutor(1))
    with pytest.raises(UsageError, match="mapmill secret --new"):
        bind(server, "0.0.0.0:0", "changeme")
    with pytest.raises(UsageError, match="mapmill secret --new"):
        Connection("0.0.0.0:1", "")
