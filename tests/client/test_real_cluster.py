"""A client, a master and a worker that share no files."""

import gzip
import sys

import pytest

import mapmill as mm
from mapmill.session.submission import submit
from mapmill_common.rpc.secret import new_secret
from tests.support.harness import MAPMILL, RealCluster, read_folder, run, run_script, write_script


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    with RealCluster(tmp_path_factory.mktemp("real")) as cluster:
        cluster.add_worker(shared=False)
        yield cluster


def uploads(real):
    return {path.name: path.stat().st_ino for path in real.shared.glob(".mapmill/*/uploads/*")}


def test_a_script_brings_its_files_and_modules_and_gets_its_output_back(real, tmp_path):
    (tmp_path / "in.txt").write_text("a b\nb\n")
    write_script(tmp_path, "def split(line): return line.split()", "helper.py")
    source = """
        import helper
        import mapmill as mm

        def words(path, line):
            import late
            return [(f"{path}:{word}", late.WEIGHT) for word in helper.split(line)]

        mm.read_text("in.txt").map(words).reduce("sum").write_text("out", overwrite=True)
    """
    outputs, sent = [], []
    for weight in (1, 10):
        write_script(tmp_path, f"WEIGHT = {weight}", "late.py")
        done = run_script(tmp_path, source, **real.variables)
        assert (done.stderr, done.returncode) == ("", 0)
        outputs.append(read_folder(tmp_path / "out"))
        sent.append(uploads(real))
    assert outputs == [
        {"_SUCCESS": b"", "part-00000.txt": b"in.txt:a\t1\nin.txt:b\t2\n"},
        {"_SUCCESS": b"", "part-00000.txt": b"in.txt:a\t10\nin.txt:b\t20\n"},
    ]
    assert sent[0] and sent[0].items() <= sent[1].items()


def test_many_small_files_keep_their_names_though_some_are_alike(real, tmp_path):
    expected = {str(tmp_path / f"{number:04}.txt"): str(number // 2) for number in range(1100)}
    for path, text in expected.items():
        with open(path, "w") as file:
            file.write(text)
    with real.connect():
        assert mm.read_text(tmp_path).collect() == list(expected.items())


def test_a_large_closure_and_a_large_result_travel(real):
    table = bytes(range(256)) * 40_000
    with real.connect():
        assert mm.from_pairs({1: 1}).map_values(lambda _: table).to_dict() == {1: table}


def test_a_package_that_the_workers_lack_is_named(real):
    def needs(_):
        import a_package_that_is_missing  # noqa: F401

    with real.connect(), pytest.raises(mm.JobFailed, match="a_package_that_is_missing"):
        mm.from_pairs({1: 1}).map_values(needs).collect()


def test_another_python_is_refused_with_both_versions(real):
    from mapmill_common.proto import job_pb2 as pb

    stage = pb.Stage(files=pb.FileInput(), to_nothing=pb.Discard())
    real.wait_for_workers(1)
    with real.connect() as cluster, pytest.raises(mm.MapmillError, match=r"3\.9") as refusal:
        submit(cluster, pb.Job(stages=[stage], code=pb.Code(python_version="3.9")), mm.Job).wait()
    assert f"3.{sys.version_info.minor}" in str(refusal.value)


def test_a_clients_sqlite_file_is_refused(real, tmp_path):
    pytest.importorskip("sqlalchemy")
    with real.connect(), pytest.raises(mm.MapmillError, match="server"):
        mm.from_pairs({1: 1}).write_sql(f"sqlite:///{tmp_path}/data.db", "pairs")


def test_a_write_that_cannot_arrive_is_refused_before_it_runs(real, tmp_path):
    with real.connect():
        before = mm.last_job()
        with pytest.raises(mm.MapmillError, match="shared://"):
            mm.from_pairs({1: 1}).write_text(tmp_path / "out", wait=False)
        with pytest.raises(mm.MapmillError, match="overwrite=True"):
            mm.from_pairs({1: 1}).write_text(tmp_path)
        assert mm.last_job() is before


def test_a_write_to_the_volume_outlives_its_client(real):
    with real.connect():
        job_id = mm.from_pairs({1: 2}).write_text("shared://kept", wait=False).id
    with real.connect() as cluster:
        cluster.job(job_id).wait()
        assert mm.read_text("shared://kept").collect() == [("shared://kept/part-00000.txt", "1\t2")]


def test_a_part_that_was_cut_short_is_never_published(real, tmp_path):
    from mapmill.session.downloads import download
    from mapmill_common.proto import job_pb2 as pb

    (real.shared / "cut").write_bytes(b"123")
    part = pb.StoredFile(blob=pb.Blob(path="cut"), bytes=4, part_name="part-00000.txt")
    with real.connect() as cluster, pytest.raises(mm.MapmillError, match="damaged: part-00000"):
        download(cluster.stores, [part], pb.Destination(folder=str(tmp_path / "out")))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("secret", [new_secret(), None], ids=["wrong", "missing"])
def test_without_the_secret_nobody_submits_pulls_or_reads(real, tmp_path, monkeypatch, secret):
    (real.shared / "private.txt").write_text("for members")
    variables = {"MAPMILL_MASTER": real.address, "MAPMILL_SECRET": secret or "", "MAPMILL_STATE": tmp_path}
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    with pytest.raises(mm.MapmillError, match="secret"):
        mm.from_pairs({1: 1}).count()
    for arguments in (["fs", "cat", "private.txt"], ["worker", "--slots", "1"]):
        done = run([*MAPMILL, *arguments], **variables)
        assert (done.returncode, done.stdout) == (1, "")
        assert "secret" in done.stderr and "Traceback" not in done.stderr


def test_packed_files_read_as_they_do_alone_and_an_error_names_the_line(real, tmp_path):
    (tmp_path / "a.txt").write_bytes(b"\xef\xbb\xbf1\r\n2")
    (tmp_path / "b.txt").write_bytes(b"")
    (tmp_path / "c.txt.gz").write_bytes(gzip.compress(b"3\n"))
    (tmp_path / "d.txt").write_bytes(b"4\n" * 1000 + b"five\n")
    with real.connect():
        assert [line for _, line in mm.read_text(tmp_path)] == ["1", "2", "3", *["4"] * 1000, "five"]
        with pytest.raises(mm.JobFailed, match=r"d\.txt, line 1001"):
            mm.read_text(tmp_path).map_values(int).collect()
