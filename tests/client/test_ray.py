"""One run on a Ray cluster of two nodes, and what it must have shown."""

import json
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.support.harness import Process, require
from tests.support.isolation import ISOLATED, require_only_loopback

pytestmark = [*ISOLATED, pytest.mark.timeout(400)]


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    require_only_loopback()
    require(find_spec("ray"), "Ray is not installed")
    folder = tmp_path_factory.mktemp("ray")
    (folder / "ray_bootstrap_config.yaml").write_text("{}")  # so that Ray asks no cloud where it runs
    with (
        tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as short_enough_for_sockets,
        Process(
            [sys.executable, Path(__file__).with_name("on_two_ray_nodes.py"), "seen.json"],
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
    return json.loads((folder / "seen.json").read_text()) | {"printed": (folder / "log").read_text()}


def test_jobs_give_the_same_bytes_as_embedded(seen):
    assert seen["embedded"]["counts"] == seen["expected"]
    assert seen["on ray"] == seen["with a shared folder"] == seen["embedded"]


def test_workers_are_spread_over_the_nodes(seen):
    assert seen["nodes with a worker"] == 2


def test_the_examples_print_the_same_as_embedded(seen):
    assert len(seen["examples embedded"]) >= 8 and all(seen["examples embedded"].values())
    assert seen["examples on ray"] == seen["examples embedded"]


def test_a_job_survives_the_masters_death(seen):
    assert seen["master killed"] == sum(range(100))


def test_an_example_survives_the_loss_of_the_other_node(seen):
    assert seen["node lost"] == seen["examples embedded"]["wordcount.py"]
    assert seen["attempts lost"] >= 1


def test_a_store_that_a_node_cannot_reach_is_refused(seen):
    assert "is not the store of the master" in seen["with a folder on one node"]


def test_leaving_the_block_undoes_what_it_began(seen):
    assert (seen["left behind"], seen["still connected"]) == ([], False)


def test_removing_the_actors_is_not_reported_as_a_failure(seen):
    assert "WorkerActor.refusal" not in seen["printed"]
