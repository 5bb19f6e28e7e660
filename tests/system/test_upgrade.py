"""What release 0.1.0 leaves in a cluster's state and store is whole under this checkout's cluster."""

import json
import re
import sqlite3
import sys
from contextlib import closing
from types import SimpleNamespace

import pytest

from mapmill_common.proto.master_pb2 import JobStatus
from tests.support.harness import RealCluster, read_folder, require, run, run_script, wait_until
from tests.system.deploy.compose import ROOT, output_of

pytestmark = pytest.mark.slow

RELEASE = "c180aee"
BYTES = bytes(range(256)) * 5_000

# Appended to the release's files. They stall its master and worker where a stop is worst: a job's output is
# committed, and the journal does not yet say so.
PATCHES = {
    "master/mapmill_master/scheduler/core.py": "Scheduler.published = lambda *_: None",
    "worker/mapmill_worker/formats/sql_writer.py": (
        "def write_table(*arguments, write=write_table):\n"
        "    write(*arguments)\n"
        "    __import__('signal').pause()"
    ),
}

OLD_CLIENT = """
    import dataclasses, json, os, signal
    import mapmill as mm, mapmill.sql

    assert mm.__file__.startswith(os.environ["RELEASE"])
    GATE, DATABASE = os.path.abspath("gate"), os.path.abspath("shop.db")

    @dataclasses.dataclass
    class Point:
        x: int

        def doubled(self):
            return 2 * self.x

    def square(n):
        if n >= 3 and not os.path.exists(GATE):
            signal.pause()
        mm.increment("squared")
        return n * n

    def numbers():
        return mm.from_pairs([(n, n) for n in range(6)], splits=6)

    with mm.connect(os.environ["MAPMILL_MASTER"]) as cluster:
        ids = {"finished": numbers().map_values(Point).submit().wait().id}
        mm.Job.wait = lambda job: job
        mapmill.sql.check_reachable = lambda *_: None  # These workers can open the SQLite file.
        random = numbers().map_values(lambda n: os.urandom(8).hex())
        ids["publishing"] = random.write_text("shared://random").id
        ids["committed"] = numbers().write_sql(f"sqlite:///{DATABASE}", "n", if_exists="append").id
        ids["unfinished"] = numbers().map_values(square).write_text("shared://squares").id
        print(json.dumps(ids), flush=True)
        os._exit(0)
"""

NEW_CLIENT = """
    import os
    import mapmill as mm

    with mm.connect(os.environ["MAPMILL_MASTER"]) as cluster:
        points = cluster.job(os.environ["JOB"]).result()
        print([point.doubled() for _, point in points.collect()])
        print([doubled for _, doubled in points.map_values(lambda point: point.doubled()).collect()])
"""


def rows(database):
    with closing(sqlite3.connect(database)) as connection:
        is_made = connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'n'").fetchall()
        return is_made and connection.execute("SELECT key, value FROM n").fetchall()


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    archived = run(["git", "archive", "--output", folder / "release.tar", RELEASE], cwd=ROOT)
    require(archived.returncode == 0, f"this checkout's history lacks commit {RELEASE}")
    output_of(["tar", "-xf", "release.tar"], cwd=folder)
    for name, code in PATCHES.items():
        with (folder / name).open("a") as file:
            print(code, file=file)
    return folder


@pytest.fixture(scope="module")
def upgraded(release, tmp_path_factory):
    folder = tmp_path_factory.mktemp("upgrade")
    path = ":".join(str(release / package) for package in ("client", "common", "master", "worker"))
    (folder / "data.bin").write_bytes(BYTES)
    with RealCluster(folder, PYTHONPATH=path) as old:
        old.add_worker(slots=5)
        put = old.command("fs", "put", "data.bin", "shared://kept/data.bin", cwd=folder)
        client = run_script(folder, OLD_CLIENT, RELEASE=release, **old.variables)
        assert put.returncode == client.returncode == 0, put.stderr + client.stderr
        ids = json.loads(client.stdout)
        with old.connect() as cluster:
            wait_until(lambda: cluster.job(ids["unfinished"]).status().stages[0].done, "some tasks to finish")
            wait_until((old.shared / "random").exists, "the folder to appear")
            wait_until(lambda: rows(folder / "shop.db"), "the rows to be committed")
            states = [cluster.job(job_id).status().state for job_id in ids.values()]
        assert states == [JobStatus.SUCCEEDED, *[JobStatus.RUNNING] * 3]
        old.master.kill()  # Before its worker, so that it journals nothing more.
    with closing(sqlite3.connect(f"file:{old.state}/journal.sqlite?mode=ro", uri=True)) as journal:
        assert journal.execute("PRAGMA user_version").fetchone() == (1,)
    published = read_folder(old.shared / "random")
    (folder / "job.py").unlink()
    (folder / "gate").touch()
    with RealCluster(folder, workers=2) as new, new.connect() as cluster:
        jobs = {name: cluster.job(job_id) for name, job_id in ids.items()}
        yield SimpleNamespace(folder=folder, real=new, jobs=jobs, published=published)


def test_a_finished_result_keeps_its_scripts_class(upgraded, tmp_path):
    done = run_script(tmp_path, NEW_CLIENT, JOB=upgraded.jobs["finished"].id, **upgraded.real.variables)
    assert done.stdout == "[0, 2, 4, 6, 8, 10]\n" * 2, done.stderr


def test_an_unfinished_job_finishes_and_counts_each_task_once(upgraded):
    assert upgraded.jobs["unfinished"].wait().counters == {"squared": 6}
    parts = {f"part-{n:05d}.txt": f"{n}\t{n * n}\n".encode() for n in range(6)}
    assert read_folder(upgraded.real.shared / "squares") == {"_SUCCESS": b"", **parts}


def test_a_job_whose_folder_had_appeared_succeeds_and_leaves_it_alone(upgraded):
    assert upgraded.jobs["publishing"].wait().status().result_rows == 6
    assert read_folder(upgraded.real.shared / "random") == upgraded.published


def test_rows_that_were_committed_are_not_appended_again(upgraded):
    upgraded.jobs["committed"].wait()
    assert rows(upgraded.folder / "shop.db") == [(n, n) for n in range(6)]


def test_shared_files_stay(upgraded, tmp_path):
    done = upgraded.real.command("fs", "get", "shared://kept/data.bin", "copy.bin", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "copy.bin").read_bytes() == BYTES


def test_the_releases_documented_client_still_works(upgraded, release, tmp_path):
    page = (release / "docs/protocol.md").read_text()
    source, printed = (re.search(rf"```{kind}\n(.*?)```", page, re.DOTALL)[1] for kind in ("python", "text"))
    (tmp_path / "client.py").write_text(source)
    assert upgraded.real.command("certs", "certs", cwd=tmp_path).returncode == 0
    # The release's stubs were generated from its own .proto files.
    done = run([sys.executable, "client.py", upgraded.real.address], tmp_path, PYTHONPATH=release / "common")
    assert done.stdout == printed, done.stderr
