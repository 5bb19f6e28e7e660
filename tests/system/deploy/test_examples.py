"""Every example, unchanged, through `docker compose run client`."""

import shutil

import pytest

from tests.examples.answers import ANSWERS, EXAMPLES, check_answer
from tests.support.databases import Database
from tests.support.postgres import postgres_server
from tests.system.deploy.compose import docker

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]


@pytest.fixture(scope="module")
def client(compose, tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    shutil.copytree(EXAMPLES, folder / "examples")
    compose.up(2)

    def run(name, *arguments):
        return compose("run", "--rm", "-T", "client", f"examples/{name}.py", *arguments, cwd=folder)

    return run


@pytest.mark.parametrize("name", sorted(set(ANSWERS) - {"daily_sales"}))
def test_the_answer_is_the_embedded_one(client, name):
    check_answer(name, client(name), "/project/examples")


def test_the_sales_job_runs_twice_on_a_database_server(compose, client):
    # This machine's own address on the project's private network.
    host = docker("network", "inspect", "-f", "{{(index .IPAM.Config 0).Gateway}}", compose.network).strip()
    with postgres_server(host) as url:
        check_answer("daily_sales", client("daily_sales", url, "--sample"))
        check_answer("daily_sales", client("daily_sales", url))
        rows = Database(url).run("SELECT country, users FROM daily_stats ORDER BY country")
    assert rows == [("BR", 3), ("IN", 2), ("NO", 2)]


def test_a_sqlite_file_is_refused_with_advice(client):
    with pytest.raises(AssertionError, match=r"/project/shop\.db is on this machine.*Use a database server"):
        client("daily_sales", "sqlite:///shop.db", "--sample")
