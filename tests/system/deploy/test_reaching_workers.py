"""Workers in containers see none of the client's files, code or packages unless they are sent."""

import os
import sys
import time

import pytest

import mapmill as mm
from mapmill.session.submission import submit
from mapmill_common.proto import job_pb2 as pb
from tests.support.harness import MAPMILL, run, run_script, wait_until, write_script
from tests.system.deploy.compose import IMAGE, docker
from tests.system.deploy.scraping import metric

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]


@pytest.fixture(scope="module")
def variables(compose):
    """What the README's line puts into the host's shell."""
    compose.up(1)
    return {"MAPMILL_MASTER": compose.address, "MAPMILL_SECRET": compose.secret()}


def test_modules_are_shipped_and_an_edit_takes_effect(variables, tmp_path):
    source = """
        import helper, mapmill as mm

        def describe(value):
            import inner
            print("from a worker")
            return helper.describe(value) + inner.MARK

        print(mm.from_pairs({0: 1}).map_values(describe).collect())
    """
    for word, mark in [("old", "."), ("newer", "!!")]:
        write_script(tmp_path, f"def describe(value): return f'{word} {{value}}'", "helper.py")
        write_script(tmp_path, f"MARK = {mark!r}", "inner.py")
        done = run_script(tmp_path, source, **variables)
        assert done.stdout.splitlines() == ["from a worker", f"[(0, '{word} 1{mark}')]"], done.stderr


def test_an_input_is_uploaded_again_only_when_it_has_changed(compose, variables, tmp_path):
    def uploads_after_reading(text):
        (tmp_path / "in.txt").write_text(text)
        source = "import mapmill as mm; print(mm.read_text('in.txt').collect()[0][1])"
        assert run_script(tmp_path, source, **variables).stdout == text
        find = ["find", "/shared", "-path", "*/uploads/*", "-type", "f", "-printf", "%i:%p\n"]
        return set(docker("exec", *compose.containers("master"), *find).split())

    first, same, edited = map(uploads_after_reading, ["one\n", "one\n", "two\n"])
    assert first == same < edited  # a file that was sent again would have a new inode


def test_a_package_that_the_workers_lack_is_named(variables, tmp_path):
    source = """
        import hypothesis, mapmill as mm
        mm.from_pairs({0: 1}).map_values(lambda _: hypothesis.__version__).collect()
    """
    error = run_script(tmp_path, source, **variables).stderr
    assert "'hypothesis'" in error and "EXTRA_PACKAGES" in error, error


def test_another_python_is_refused_with_both_versions_and_the_cure(compose, variables):
    with compose.connect() as cluster:
        with cluster.stores.shared.create("line.txt") as file:
            file.write(b"a\n")
        stage = pb.Stage(
            files=pb.FileInput(files=[pb.InputFile(location="shared://line.txt")]),
            steps=[pb.Step(map=pb.Function(pickle=pb.Blob(data=b"never loaded")))],
            to_nothing=pb.Discard(),
        )
        with pytest.raises(mm.MapmillError) as refusal:
            submit(cluster, pb.Job(stages=[stage], code=pb.Code(python_version="3.99")), mm.Job).wait()
    assert "{}.{}".format(*sys.version_info) in str(refusal.value)
    assert "PYTHON_VERSION=3.99 docker compose" in str(refusal.value)


def test_the_client_reads_and_writes_relative_paths_as_the_folders_owner(compose, variables, tmp_path):
    (tmp_path / "in.txt").write_text("b\na\n")
    write_script(tmp_path, "import mapmill as mm; mm.read_text('in.txt').write_text('out')")
    owner = (os.getuid(), os.getgid()) if os.getuid() else (1234, 2345)
    os.chown(tmp_path, *owner)

    compose("run", "--rm", "-T", "client", "job.py", cwd=tmp_path)

    written = [tmp_path / "out", *sorted((tmp_path / "out").iterdir())]
    assert "".join(file.read_text() for file in written[1:]) == "b\na\n"
    assert {(path.stat().st_uid, path.stat().st_gid) for path in written} == {owner}


@pytest.mark.parametrize("path", ["../state/secret", "/state/secret", "way-out/secret"])
def test_no_path_leads_out_of_the_store(compose, variables, path):
    docker("exec", *compose.containers("master"), "ln", "-sfn", "/state", "/shared/way-out")
    with compose.connect() as cluster:
        with pytest.raises(mm.MapmillError, match="out of the store"):
            cluster.stores.shared.read(path, 0, 100)
        with pytest.raises(mm.MapmillError):
            mm.read_text(f"shared://{path}").collect()


def test_the_secret_is_in_no_settings_logs_or_image(compose, variables):
    secret = variables["MAPMILL_SECRET"]
    assert len(secret) >= 20
    assert secret not in str(compose.inspect()) + compose("logs") + compose("config")
    assert docker("run", "--rm", "--entrypoint", "find", IMAGE, "/state", "/run/mapmill", "-type", "f") == ""


def test_a_stopped_worker_hands_its_task_back_and_exits_cleanly(compose, variables):
    [worker] = compose.containers("worker")
    with compose.connect():
        job = mm.from_pairs({0: 3600}).map_values(time.sleep).submit()
        wait_until(lambda: metric(compose.http, "mapmill_busy_slots") == 1, "the task to start")
        docker("stop", worker)
        assert docker("inspect", "-f", "{{.State.ExitCode}}", worker).strip() == "0"
        assert metric(compose.http, "mapmill_tasks", state="queued") == 1
        assert metric(compose.http, "mapmill_workers_lost_total") == 0
        job.cancel()
    compose.up(1)


def test_down_and_up_keeps_the_files_and_the_secret(compose, variables, tmp_path):
    (tmp_path / "kept.txt").write_text("still here\n")
    assert run([*MAPMILL, "fs", "put", tmp_path / "kept.txt", "kept.txt"], **variables).returncode == 0
    containers = compose.containers(None)

    compose("down")
    compose.up(1)

    assert not set(containers) & set(compose.containers(None))
    assert compose.secret() == variables["MAPMILL_SECRET"]
    source = "import mapmill as mm; print(mm.read_text('shared://kept.txt').collect()[0][1])"
    assert run_script(tmp_path, source, **variables).stdout == "still here\n"
