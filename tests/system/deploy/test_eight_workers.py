"""`docker compose up --scale worker=8`: it counts words, survives kills, and shows both."""

import json
import math
import random
import re
import shutil
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

import mapmill as mm
from mapmill_common.proto.master_pb2 import ListWorkersRequest
from tests.conftest import SHARED_DATA
from tests.support.harness import read_folder, run, wait_until
from tests.support.readme import EXAMPLE, ON_A_CLUSTER
from tests.system.deploy.compose import ROOT, docker
from tests.system.deploy.scraping import get, metric, promtool, query

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]


@pytest.fixture(scope="module")
def eight(compose):
    compose.up(8, "prometheus")
    wait_until(lambda: query(compose.prometheus, "up == 1") == [1] * 9, "nine healthy targets")
    with compose.connect() as cluster:
        yield cluster


@pytest.fixture(scope="module")
def books(tmp_path_factory):
    if (SHARED_DATA / "gutenberg").is_dir():
        return SHARED_DATA / "gutenberg"
    folder, dice = tmp_path_factory.mktemp("books"), random.Random(0)
    words = ["".join(dice.choices("abcdefghij", k=5)) for _ in range(3000)]
    weights = [1 / rank for rank in range(1, 3001)]
    for number in range(8):
        lines = (" ".join(dice.choices(words, weights, k=100)) + "\n" for _ in range(500))
        (folder / f"{number}.txt").write_text("".join(lines))
    return folder


def count_words(books, gate=None):
    """With a gate, each map task waits until the store holds a file of that name."""

    def words(path, line):
        import os
        import time

        while gate and not os.path.exists(f"/shared/{gate}"):
            time.sleep(0.05)
        return [(word, 1) for word in line.lower().split()]

    return mm.read_text(books).map(words).reduce("sum")


def plain_counts(books):
    return Counter(word for book in books.iterdir() for word in book.read_text("utf-8-sig").lower().split())


def workers(cluster):
    return cluster.link.call(cluster.link.master.ListWorkers, ListWorkersRequest()).workers


def wait_until_all_are_busy(cluster):
    wait_until(lambda: [worker.busy_slots for worker in workers(cluster)] == [1] * 8, "eight busy workers")


def open_gate(cluster, gate):
    with cluster.stores.shared.create(gate):
        pass


def test_word_count_from_the_host_is_right_and_every_worker_takes_part(eight, books):
    # Without the gate a worker could start too late, and a backup could outrun its only task.
    with mm.options(split_size=50_000, backups=False), ThreadPoolExecutor() as pool:
        counting = pool.submit(count_words(books, gate="start").to_dict)
        try:
            wait_until_all_are_busy(eight)
        finally:
            open_gate(eight, "start")
        assert counting.result() == plain_counts(books)
    assert [worker.tasks_done > 0 for worker in workers(eight)] == [True] * 8
    assert {(worker.info.slots, worker.info.memory_bytes) for worker in workers(eight)} == {(1, 512 << 20)}


def test_the_example_prints_the_same_in_the_client_and_leaves_the_workers_alone(
    compose, eight, books, tmp_path
):
    (tmp_path / "books").mkdir()
    for file in books.iterdir():
        (tmp_path / "books" / file.name).write_bytes(file.read_bytes())
    (tmp_path / "wordcount.py").write_bytes((ROOT / "examples/wordcount.py").read_bytes())
    before = compose.containers("worker")

    printed = compose("run", "--rm", "-T", "client", "wordcount.py", "books", cwd=tmp_path)

    assert printed == run([sys.executable, "wordcount.py", "books"], cwd=tmp_path).stdout
    rows = [line.split() for line in printed.splitlines()]
    assert {word: int(count.replace(",", "")) for count, word in rows} == dict(
        plain_counts(books).most_common(10)
    )
    assert compose.containers("worker") == before


def test_the_readmes_commands_run_as_written(compose, eight, books, tmp_path):
    for folder in ("docs", "examples"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    (tmp_path / "books").symlink_to(books)
    (tmp_path / "job.py").write_text(EXAMPLE)
    up, *commands = ON_A_CLUSTER
    before = compose.containers("worker")
    # In the background and without Grafana, whose image is large. It must find the cluster as it wants it.
    compose.shell([f"{up} -d master worker prometheus"], tmp_path)
    assert compose.containers("worker") == before
    *counts, top = compose.shell(commands, tmp_path).splitlines()
    assert len(counts) == 10 and any(line.endswith(" the") for line in counts)
    assert top.startswith("[('")


def test_prometheus_has_nine_healthy_targets_and_the_alert_rules(compose, eight):
    wait_until(lambda: query(compose.prometheus, "up") == [1] * 9, "nine targets, all healthy")

    def health_of_rules():
        [group] = json.loads(get(compose.prometheus, "/api/v1/rules").text)["data"]["groups"]
        return {rule["health"] for rule in group["rules"]}

    wait_until(lambda: health_of_rules() == {"ok"}, "every rule to be evaluated")


@pytest.fixture(scope="module")
def killing(compose, eight, books, tmp_path_factory):
    """A job during which three busy workers are killed, and then three others join."""
    quiet = tmp_path_factory.mktemp("output") / "quiet"
    with mm.options(split_size=100_000, backups=False):
        count_words(books).write_text(quiet)
        job = count_words(books, gate="open").write_text("shared://killed", wait=False)
    wait_until_all_are_busy(eight)
    first = {worker.info.id for worker in workers(eight)}
    victims = compose.containers("worker")[:3]
    docker("kill", *victims)
    docker("rm", *victims)
    wait_until(lambda: len(workers(eight)) == 5, "the loss to be noticed")
    compose.up(8)
    wait_until_all_are_busy(eight)
    open_gate(eight, "open")
    job.wait()
    added = [worker for worker in workers(eight) if worker.info.id not in first]
    return SimpleNamespace(job=job, quiet=read_folder(quiet), victims=victims, added=added)


def test_killing_three_workers_changes_nothing_in_the_output(eight, killing):
    store = eight.stores.shared
    output = {file.path.split("/")[1]: store.read(file.path, 0, file.size) for file in store.list("killed")}
    assert output == killing.quiet
    assert killing.job.status().stages[0].lost_attempts >= 3


def test_workers_that_join_during_a_job_take_tasks(killing):
    assert [worker.tasks_done > 0 for worker in killing.added] == [True] * 3


def test_the_kills_show_in_the_metrics_and_raise_an_alert(compose, killing):
    assert metric(compose.http, "mapmill_workers_lost_total") == 3
    assert metric(compose.http, "mapmill_task_retries_total") >= 3
    firing = 'ALERTS{alertname="MapmillWorkerLost",alertstate="firing"}'
    wait_until(lambda: query(compose.prometheus, firing), "the alert")


def test_the_kills_and_their_retries_show_on_the_page(compose, killing, browser_page):
    browser_page.goto(f"http://{compose.http}/#{killing.job.id}")
    browser_page.wait_for_selector("#timeline .attempt")
    lost = browser_page.locator("#workers tr:has(.badge.lost) .name").all_text_contents()
    assert sorted(name.split(":")[0] for name in lost) == killing.victims
    for mark in (".attempt.bad", ".attempt.retry", ".handover"):
        assert browser_page.locator(f"#timeline {mark}").count() >= 3


def test_every_dashboard_query_gives_data(compose, killing):
    dashboard = json.loads((ROOT / "deploy/grafana/dashboards/mapmill.json").read_text())
    expressions = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    assert len(expressions) >= len(dashboard["panels"]) > 0
    for expression in expressions:
        filled = re.sub(r"\$__(rate_interval|range)", "5m", expression)
        wait_until(lambda: any(map(math.isfinite, query(compose.prometheus, filled))), expression)  # noqa: B023


def test_promtool_accepts_the_metrics_of_master_and_worker(compose, killing):
    promtool("check", "metrics", text=get(compose.http, "/metrics").text)
    fetch = "import urllib.request as r; print(r.urlopen('http://127.0.0.1:8080/metrics').read().decode())"
    text = docker("exec", compose.containers("worker")[0], "python", "-c", fetch)
    assert "mapmill_worker_slots 1.0" in text
    promtool("check", "metrics", text=text)


def test_services_run_without_root_and_listen_on_loopback_alone(compose, eight):
    bindings = []
    for container in compose.inspect():
        users = docker("exec", container["Id"], "grep", "^Uid:", "/proc/1/status").split()[1:]
        assert users and "0" not in users, container["Name"]
        bindings += [each for port in container["NetworkSettings"]["Ports"].values() for each in port or []]
    assert [binding["HostIp"] for binding in bindings] == ["127.0.0.1"] * 3
