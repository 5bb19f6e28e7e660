"""The master's HTTP port, on plain processes."""

import socket

import pytest

import mapmill as mm
from tests.support.harness import MAPMILL, RealCluster, free_port, run, wait_until
from tests.system.deploy.scraping import get, metric, page_state


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    with RealCluster(tmp_path_factory.mktemp("monitor"), workers=1) as cluster:
        yield cluster


def test_metrics_count_the_work_of_a_job(real, tmp_path):
    (tmp_path / "lines.txt").write_text("a\nb\na\n")
    names = [f"mapmill_{name}_total" for name in ("read_records", "shuffled_records")]
    before = [metric(real.http, name) for name in names]
    with real.connect():
        mm.read_text(tmp_path / "lines.txt").key_by(str).reduce(lambda _, lines: 1, partitions=1).count()
    assert [metric(real.http, name) - old for name, old in zip(names, before, strict=True)] == [3 + 3, 3]
    assert metric(real.http, "mapmill_jobs", state="succeeded") >= 1
    successes = metric(real.http, "mapmill_attempts_total", outcome="succeeded")
    assert metric(real.http, "mapmill_task_duration_seconds_count") == successes >= 2


def test_a_killed_worker_is_lost_and_a_stopped_one_is_not(real):
    killed, stopped = real.add_worker(), real.add_worker()
    real.wait_for_workers(3)
    wait_until(lambda: metric(real.http, "mapmill_slots") == 3)
    killed.kill()
    stopped.terminate()
    real.wait_for_workers(1)
    assert metric(real.http, "mapmill_workers_lost_total") == 1
    [lost] = [worker for worker in page_state(real.http)["workers"] if "lost_at" in worker]
    assert lost["name"].endswith(f":{killed.pid}")


def test_no_record_key_path_log_or_error_is_served(real, tmp_path):
    (tmp_path / "PRIVATE-path.txt").write_text("PRIVATE-record\n")

    def emit(path, line):
        print("PRIVATE-log")
        mm.increment("PRIVATE-counter")
        yield "PRIVATE-key", line

    def fail(key, value):
        raise ValueError("PRIVATE-error")

    with real.connect(), mm.options(name="public", max_attempts=1):
        grouped = mm.read_text(tmp_path).map(emit).reduce(lambda _, lines: lines[0])
        done = grouped.write_text("shared://PRIVATE-output")
        with pytest.raises(mm.JobFailed, match="PRIVATE-error"):
            grouped.map(fail).collect()
        for job_id in (done.id, mm.last_job().id):
            state = page_state(real.http, job_id)
            assert state["selected"] == job_id and state["attempts"]
            assert "PRIVATE" not in str(state) + get(real.http, "/metrics").text


@pytest.mark.parametrize("host", ["rebound.example", "localhost.example:80", "127.0.0.1.example", "[", ""])
def test_a_foreign_host_gets_the_metrics_but_not_the_page(real, host):
    statuses = [
        get(real.http, path, Host=host).status for path in ("/", "/state.json", "/metrics", "/healthz")
    ]
    assert statuses == [403, 403, 200, 200]


@pytest.mark.parametrize(
    "host", ["localhost:8080", "LOCALHOST", "[::1]:80", "10.0.0.7", socket.gethostname()]
)
def test_the_page_is_served_under_the_masters_own_names(real, host):
    response = get(real.http, "/", Host=host)
    assert response.status == 200
    assert response.headers["Content-Security-Policy"].startswith("default-src 'none';")


def test_nothing_but_the_page_can_be_read_and_nothing_written(real):
    assert get(real.http, "/../server.py").status == 404
    assert get(real.http, "/state.json", method="POST").status == 501


def test_a_taken_port_is_named(real, tmp_path):
    done = run(
        [*MAPMILL, "master", "--listen", f"127.0.0.1:{free_port()}", "--http", real.http, "--state", tmp_path]
    )
    assert done.returncode != 0 and real.http in done.stderr and "Traceback" not in done.stderr


@pytest.mark.slow
def test_a_browser_shows_markup_in_a_name_as_text_and_loads_nothing_from_elsewhere(real, browser_page):
    name, requests = "<script>alert(1)</script><img src=x onerror=alert(2)>", []
    browser_page.on("request", lambda request: requests.append(request.url))
    with real.connect():
        for each in (name, "newer"):
            with mm.options(name=each):
                mm.from_pairs({1: 2}).map_values(str).collect()
    browser_page.goto(f"http://{real.http}/")
    browser_page.locator("#job-title", has_text="newer").wait_for()
    browser_page.locator("#jobs").get_by_text(name, exact=True).click()
    browser_page.locator("#job-title", has_text=name).wait_for()
    assert browser_page.locator("main script, main img").count() == 0
    assert browser_page.locator("#timeline .attempt").count() >= 1
    assert requests and all(url.startswith(f"http://{real.http}/") for url in requests)


@pytest.mark.slow
def test_the_page_says_when_the_master_is_away_and_then_recovers(tmp_path, browser_page):
    with RealCluster(tmp_path) as cluster:
        browser_page.goto(f"http://{cluster.http}/")
        browser_page.get_by_text("No jobs yet.").wait_for()
        cluster.master.kill()
        browser_page.get_by_text("the master does not answer").wait_for()
        cluster.master.start()
        browser_page.locator("#link.good").wait_for()
        assert browser_page.locator("main.stale").count() == 0
