"""One run on a Ray cluster of two nodes, and what it must have shown."""

import json
import os
import shutil
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.harness import Process, require, run

pytestmark = [pytest.mark.slow, pytest.mark.timeout(400), pytest.mark.xdist_group("ray")]

UNSHARE = ["unshare", "--net", *([] if os.geteuid() == 0 else ["--map-root-user"])]
LOOPBACK_ONLY = [*UNSHARE, "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    require(find_spec("ray"), "Ray is not installed")
    require(
        shutil.which("unshare") and run([*LOOPBACK_ONLY, "true"]).returncode == 0, "no network namespaces"
    )
    folder = tmp_path_factory.mktemp("ray")
    (folder / "ray_bootstrap_config.yaml").write_text("{}")  # so that Ray asks no cloud where it runs
    with (
        tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as short_enough_for_sockets,
        Process(
            [*LOOPBACK_ONLY, sys.executable, Path(__file__).with_name("on_two_ray_nodes.py"), "seen.json"],
            folder / "log",
            folder,
            HOME=folder,
            TMPDIR=short_enough_for_sockets,
            PYTHONPATH=Path(__file__).parents[2],
            RAY_ADDRESS="",
            RAY_USAGE_STATS_ENABLED=0,
            RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0,
        ) as script,
    ):
        assert script.popen.wait(360) == 0, script.log
    return json.loads((folder / "seen.json").read_text())


def test_jobs_give_the_same_bytes_as_embedded(seen):
    assert seen["embedded"]["counts"] == seen["expected"]
    assert seen["on ray"] == seen["with a shared folder"] == seen["embedded"]


def test_workers_are_spread_over_the_nodes(seen):
    assert seen["nodes with a worker"] == 2


@pytest.mark.parametrize("fault", ["master killed", "node lost"])
def test_a_job_survives(seen, fault):
    assert seen[fault] == sum(range(100))


def test_leaving_the_block_undoes_what_it_began(seen):
    assert (seen["left behind"], seen["still connected"]) == ([], False)
