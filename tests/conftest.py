"""Fixtures for all tests."""

import os
import signal
from pathlib import Path

import pytest

from mapmill.cluster import local

pytest_plugins = ["tests.support.databases", "tests.support.s3_server"]

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def pytest_configure():
    # A shell starts background jobs with Ctrl-C ignored, which each process of a test would inherit.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def _apart_from_the_users_own_cluster(tmp_path_factory):
    """No test reaches the cluster, the secret or the key of whoever runs the tests."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("MASTER", "SECRET", "STATE", "SHARED", "LISTEN", "HTTP", "SLOTS", "MEMORY"):
            patch.delenv(f"MAPMILL_{name}", raising=False)
        for name in ("XDG_STATE_HOME", "XDG_CONFIG_HOME"):
            patch.setenv(name, os.fspath(tmp_path_factory.mktemp("home")))
        yield


@pytest.fixture(scope="session")
def _session_cluster():
    embedded = local(workers=2)
    yield embedded
    embedded.close(wait=False)


@pytest.fixture
def cluster(_session_cluster):
    """The test's actions run on an embedded cluster of two executors, which all tests share."""
    with _session_cluster.as_current():
        yield _session_cluster


@pytest.fixture(scope="session")
def shared_data():
    """Public test data, which is kept beside the project and not in it."""
    if not SHARED_DATA.is_dir():
        pytest.skip(f"the public test data is not in {SHARED_DATA}")
    return SHARED_DATA
