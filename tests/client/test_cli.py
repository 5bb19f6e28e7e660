import json
import os
import stat
import sys
import time
from pathlib import Path

import pytest

import mapmill as mm
from mapmill.cli import main
from tests.support.harness import MAPMILL, Process, RealCluster, free_port, is_gone, wait_until

HOSTILE = "[bold]x[/bold] :smile: \x1b[31m"
SHOWN = r"[bold]x[/bold] :smile: \x1b[31m"


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    with RealCluster(tmp_path_factory.mktemp("cli"), workers=1) as cluster:
        yield cluster


@pytest.fixture
def mapmill(monkeypatch, capsys):
    """Runs a command in this process, checks its exit status, and gives what it printed."""

    def command(*arguments, status=0):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["mapmill", *map(str, arguments)])
        with pytest.raises(SystemExit) as leaving:
            main()
        printed = capsys.readouterr()
        assert leaving.value.code == status, printed
        return printed.out + printed.err

    return command


@pytest.fixture
def connected(real, monkeypatch):
    for name, value in real.variables.items():
        monkeypatch.setenv(name, value)
    with real.connect():
        yield


def test_a_master_a_worker_and_a_client_on_one_machine_need_no_setting_up(tmp_path, mapmill, monkeypatch):
    address = f"127.0.0.1:{free_port()}"
    variables = {"MAPMILL_LISTEN": address, "MAPMILL_MASTER": address, "MAPMILL_HTTP": "off"}
    variables |= {"XDG_STATE_HOME": str(tmp_path), "MAPMILL_SECRET": "", "MAPMILL_MEMORY": ""}
    with (
        Process([*MAPMILL, "worker"], tmp_path / "worker.log", MAPMILL_SLOTS=1, **variables) as worker,
        Process([*MAPMILL, "master"], tmp_path / "master.log", **variables) as master,
    ):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        wait_until(lambda: f"listens on {address}" in master.log)
        wait_until(lambda: f":{worker.pid} " in mapmill("workers"))
        assert [found["slots"] for found in json.loads(mapmill("workers", "--json"))] == [1]
        secret, stored = mapmill("secret").strip(), tmp_path / "mapmill" / "secret"
        assert stored.read_text().strip() == secret and stat.S_IMODE(stored.stat().st_mode) == 0o600
        executors = worker.descendants()
        assert (worker.terminate(), master.terminate()) == (0, 0)
        assert executors and all(map(is_gone, executors))
        assert secret not in master.log + worker.log


def test_secret_prints_the_given_one_or_a_new_one_and_certs_are_private(mapmill, monkeypatch, tmp_path):
    monkeypatch.setenv("MAPMILL_SECRET", "s" * 20)
    assert mapmill("secret") == "s" * 20 + "\n"
    assert len({mapmill("secret", "--new"), mapmill("secret", "--new"), mapmill("secret")}) == 3
    paths = mapmill("certs", tmp_path / "certs").split()
    assert [stat.S_IMODE(os.stat(path).st_mode) for path in paths] == [0o600] * 3


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["nonsense"], "nonsense"),
        (["logs"], "JOB"),
        (["worker", "--slots", "many"], "many"),
        (["worker", "--slots", "0"], "slots"),
        (["worker", "--memory", "1MB"], "256"),
        (["jobs", "--master", "no-port"], "HOST:PORT"),
    ],
)
def test_wrong_usage_has_status_2(mapmill, arguments, named):
    assert named in mapmill(*arguments, status=2)


def test_a_second_master_on_one_port_says_so(real, tmp_path):
    done = real.command("master", "--listen", real.address, "--http", "off", "--state", tmp_path)
    assert done.returncode == 1 and real.address in done.stderr and "Traceback" not in done.stderr


@pytest.mark.usefixtures("connected")
def test_a_finished_job_shows_its_costs_counters_and_prints_with_users_text_as_text(mapmill):
    def hot(key, value):
        mm.increment(HOSTILE, 2**40)
        if key == 0:
            print("from a function")
        yield HOSTILE if key else "cold", value

    with mm.options(name=HOSTILE):
        mm.from_pairs(dict.fromkeys(range(8), 1)).map(hot).reduce(lambda key, ones: len(ones)).collect()
    job_id = mm.last_job().id
    listing, report = mapmill("jobs"), mapmill("status", job_id)
    assert f"{job_id}  {SHOWN}  succeeded" in listing and "\x1b" not in listing + report
    assert all(word in report for word in ("FUNCTIONS", "ENGINE", "SPILLED", "SKEW", "(7 values)"))
    data = json.loads(mapmill("status", job_id, "--json"))
    assert (data["name"], data["state"], data["counters"]) == (HOSTILE, "succeeded", {HOSTILE: 2**43})
    assert job_id in [job["id"] for job in json.loads(mapmill("jobs", "--json"))]
    assert mapmill("logs", job_id) == mapmill("logs", job_id, "--follow") == "from a function\n"


@pytest.mark.usefixtures("connected")
def test_a_built_in_reducer_shows_the_heaviest_key_where_it_is_combined(mapmill):
    mm.from_pairs([("cold", 1), *[("hot", 1)] * 5], splits=1).reduce("sum").collect()
    assert "'hot' (5 values)" in mapmill("status", mm.last_job().id)


@pytest.mark.usefixtures("connected")
def test_a_failed_job_has_status_1_and_shows_its_error(mapmill):
    job = mm.from_pairs({1: 0}).map_values(lambda value: 1 / value).submit()
    assert "ZeroDivisionError" in mapmill("logs", job.id, "-f", status=1)
    assert "ZeroDivisionError" in mapmill("status", job.id, status=1)
    assert "no-such-job" in mapmill("status", "no-such-job", status=1)


@pytest.mark.usefixtures("connected")
def test_a_running_job_shows_in_the_overview_until_it_is_cancelled(mapmill):
    job = mm.from_pairs({1: 600}).map_values(time.sleep).submit()
    wait_until(lambda: json.loads(mapmill("status", "--json"))["busy_slots"] == 1)
    assert job.id in mapmill("status")
    assert mapmill("cancel", job.id) == f"{job.id} cancelled\n"
    assert job.id not in mapmill("status")


@pytest.mark.usefixtures("connected")
def test_files_go_into_the_volume_and_come_back(mapmill, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "books" / "old").mkdir(parents=True)
    for name in ("a.txt", "old/b.txt", "_notes"):
        (tmp_path / "books" / name).write_text(f"{name}\n")
    mapmill("fs", "put", "books")
    mapmill("fs", "put", "books/a.txt", "shared://books/old")
    assert [info["path"] for info in json.loads(mapmill("fs", "ls", "--json"))] == ["books"]
    assert "books/old/" in mapmill("fs", "ls", "books")
    assert mapmill("fs", "cat", "books") == "a.txt\na.txt\nold/b.txt\n"
    mapmill("fs", "get", "shared://books", "copy")
    copied = {str(path.relative_to("copy")) for path in Path("copy").rglob("*")}
    assert copied == {"_notes", "a.txt", "old", "old/a.txt", "old/b.txt"}
    assert "-r" in mapmill("fs", "rm", "books", status=2)
    mapmill("fs", "rm", "-r", "books")
    assert "does not exist" in mapmill("fs", "ls", "books", status=1)


@pytest.mark.usefixtures("connected")
@pytest.mark.parametrize("arguments", [["cat", "../master.log"], ["ls", "/"], ["rm", "-r", ".mapmill"]])
def test_fs_keeps_to_the_users_part_of_the_volume(mapmill, arguments):
    assert "mapmill: " in mapmill("fs", *arguments, status=1)


@pytest.mark.usefixtures("connected")
def test_fs_get_harms_nothing_at_or_beside_its_destination(mapmill, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("new").write_text("new")
    mapmill("fs", "put", "new", "kept/inner/file")
    Path("private").touch(0o600)
    Path("link").symlink_to("private")
    mapmill("fs", "get", "kept/inner/file", "link")
    assert Path("link").is_symlink() and Path("private").read_text() == "new"
    assert stat.S_IMODE(os.stat("private").st_mode) == 0o600
    os.mkfifo("pipe")
    with open("pipe", "r+b", buffering=0) as pipe:
        mapmill("fs", "get", "kept/inner/file", "pipe")
        assert Path("pipe").is_fifo() and pipe.read(3) == b"new"
    Path("outer/target").mkdir(parents=True)
    mapmill("fs", "get", "kept/inner/..", "outer/target")
    assert os.listdir("outer") == ["target"] and Path("outer/target/inner/file").exists()
    mapmill("fs", "rm", "-r", "kept")
