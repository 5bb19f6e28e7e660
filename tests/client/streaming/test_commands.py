import shutil
import signal
import tarfile
from pathlib import Path

import psutil
import pytest

import mapmill as mm
from mapmill.session.jobs import JobHandle
from mapmill.session.submission import submit
from mapmill_common.proto.job_pb2 import Job
from tests.support.harness import MAPMILL, Process, RealCluster, is_gone, wait_until

MANY_LINES = b"a line of input\n" * 200_000
ONCE = "-D mapred.map.max.attempts=1"
# Leaves the ids of itself, a child and an orphan.
FAMILY = "sleep 600 & child=$!; echo $$ $child $(sleep 600 >&- & echo $!) > $1.new; mv $1.new $1; wait"


def script(source, role="mapper", arguments=""):
    Path(f"{role}.sh").write_text(source)
    return f"-file {role}.sh -{role} 'sh {role}.sh {arguments}'"


def family_in(path):
    wait_until(path.exists)
    return [psutil.Process(int(pid)) for pid in path.read_text().split()]


def test_a_failure_shows_stderr_and_the_input_file(stream, tmp_path):
    Path("good.txt").write_text("good\n")
    Path("bad.txt").write_text("bad\n")
    ended = stream("-input good.txt,bad.txt " + script("grep good || { printf 'no good\\351' >&2; exit 7; }"))
    error = mm.last_job().status().error
    assert ended.status == 1 and not Path("out").exists()
    assert "exit status 7" in error and "no good\\xe9" in error and f"Input: {tmp_path}/bad.txt" in error
    assert "good.txt" not in error and "Traceback" not in error and error in ended.stderr


def test_a_failed_attempt_is_tried_again_and_counts_for_nothing(stream, tmp_path):
    source = f"cat; echo reporter:counter:runs,ended,1 >&2; ! mkdir {tmp_path}/tried"
    ended = stream(script(source, "reducer"))
    assert ended.text == b"x\t\n" and "runs.ended=1\n" in ended.stderr


@pytest.mark.parametrize(
    ("source", "named"),
    [(None, "-files"), ("#!/bin/sh\r\ncat\r\n", "Unix line ends"), ("#!/bin/sh\nkill -9 $$", "signal 9")],
)
def test_a_command_that_cannot_run_says_why(stream, source, named):
    if source:
        Path("program").write_text(source)
    ended = stream("-mapper program" + (" -file program" if source else ""))
    assert ended.status == 1 and named in ended.stderr


@pytest.mark.parametrize("flood", ["yes flood | head -c 30000000", "head -c 30000000 /dev/zero"])
def test_a_flood_of_stderr_does_not_hang_the_job(stream, flood):
    ended = stream(script(f"{flood} >&2; wc -l"), MANY_LINES)
    assert ended.text.split() == [b"200000"]
    assert "left out" in ended.stderr and len(ended.stderr) < 2_000_000


@pytest.mark.parametrize("role", ["mapper", "reducer", "combiner"])
def test_a_command_need_not_read_its_input(stream, role):
    assert stream(f"-{role} 'seq 300000'", MANY_LINES).text.count(b"\n") == 300_000


@pytest.mark.parametrize("start", ["", "exec <&- >&- 2>&-; "], ids=["pipes-open", "pipes-closed"])
def test_a_silent_command_is_ended_with_its_children(stream, tmp_path, start):
    ended = stream(
        f"{ONCE} -D mapred.task.timeout=1500 " + script(start + FAMILY, "mapper", tmp_path / "ids"),
        MANY_LINES,
    )
    assert ended.status == 1 and "neither read nor wrote for 1.5 s" in ended.stderr
    for pid in map(int, (tmp_path / "ids").read_text().split()):
        wait_until(lambda pid=pid: not any(p.pid == pid and not is_gone(p) for p in psutil.process_iter()))


def test_a_job_in_the_background_that_is_cancelled_leaves_no_process(tmp_path):
    (tmp_path / "family.sh").write_text(FAMILY)
    flags = ["-input", "family.sh", "-file", "family.sh", "-mapper", f"family.sh {tmp_path}/ids"]
    with RealCluster(tmp_path, workers=1) as real:
        started = real.command("streaming", *flags, "-output", "shared://out", "-background", cwd=tmp_path)
        assert started.returncode == 0, started.stderr
        family = family_in(tmp_path / "ids")
        assert real.command("cancel", started.stdout.strip()).returncode == 0
        wait_until(lambda: all(map(is_gone, family)) and not list(real.scratch.glob("mapmill-command-*")))
        assert len(family) == 3 and real.workers[0].popen.poll() is None


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 6), (signal.SIGKILL, -signal.SIGKILL)])
def test_an_interrupted_client_leaves_no_process(tmp_path, number, status):
    (tmp_path / "family.sh").write_text(FAMILY)
    flags = ["-input", "family.sh", "-output", "out", "-mapper", f"sh {tmp_path}/family.sh {tmp_path}/ids"]
    with Process([*MAPMILL, "streaming", *flags], tmp_path / "log", tmp_path, MAPMILL_SLOTS=1) as client:
        family = family_in(tmp_path / "ids")
        client.popen.send_signal(number)
        assert client.wait() == status
        wait_until(lambda: all(map(is_gone, family)))
    assert not (tmp_path / "out").exists()


def test_counters_add_up_and_malformed_ones_warn(stream):
    lines = ["counter:words,seen,2", "counter:words,seen,2", "counter:no amount", "status:half way"]
    source = "".join(f"echo 'reporter:{line}' >&2\n" for line in lines)
    ended = stream(
        "-input mapper.sh,mapper.sh " + script(source + "printf reporter:counter:words,seen,-1 >&2")
    )
    assert mm.last_job().counters == {"words.seen": 6}
    assert "2 lines on standard error" in ended.stderr and "half way" in ended.stderr


def test_each_command_is_told_its_file_its_task_and_the_settings(stream, tmp_path):
    Path("a").write_text("1\n")
    Path("b").touch()
    facts = "$mapreduce_map_input_file $map_input_file $mapreduce_task_ismap $mapreduce_task_partition"
    mapper = script(f"echo {facts} $my_own $GREETING $mapred_job_name $mapreduce_job_name")
    reducer = script("cat; echo $mapreduce_task_ismap $mapreduce_job_id $mapreduce_job_reduces", "reducer")
    ended = stream(f"-input a b {mapper} {reducer} '-Dmy.own=x y' -cmdenv GREETING=a=b -D mapred.job.name=n")
    assert ended.text.decode().splitlines() == [
        f"file:{tmp_path}/a file:{tmp_path}/a true 0 x y a=b n n\t",
        f"file:{tmp_path}/b file:{tmp_path}/b true 1 x y a=b n n\t",
        f"false job_{mm.last_job().id} 1\t",
    ]
    assert mm.last_job().name == "n"


def test_shipped_files_folders_and_archives(stream, tmp_path):
    Path("kit").mkdir()
    Path("kit/say").write_text("#!/bin/sh\necho $1\n")
    Path("words.txt").write_text("listed\n")
    for form in ("zip", "gztar"):
        shutil.make_archive("packed", form, "kit")
    Path("sort").write_text("cat list; kit/say folder; packed.zip/say zip; tools/say tar\n")
    ended = stream(
        f"-files words.txt#list,kit,sort -archives packed.zip,packed.tar.gz#tools -mapper {tmp_path}/sort"
    )
    assert ended.text.split() == [b"folder", b"listed", b"tar", b"zip"]


def test_a_job_of_plain_messages_may_mix_commands_with_other_steps(cluster, tmp_path):
    (tmp_path / "in").write_text("b\nA\na\n")
    stages = [
        {
            "files": {"files": [{"location": f"{tmp_path}/in"}]},
            "steps": [
                {"map_values": {"import_path": "builtins:str.lower"}},
                {"command": {"argv": [b"tr", b"a", b"c"]}},
            ],
            "to_shuffle": {"streaming": {}},
        },
        {
            "shuffle": {"stages": [0], "sort": {}},
            "steps": [{"command": {"argv": [b"uniq"]}}],
            "to_parts": {"kind": "RAW_LINES"},
        },
    ]
    submit(cluster, Job(stages=stages, destination={"folder": f"{tmp_path}/out"}), JobHandle).wait()
    assert sorted(part.read_text() for part in tmp_path.glob("out/part-*")) == ["b\n", "c\n"]


def test_a_hard_link_in_an_archive_cannot_change_a_file_outside_it(stream, tmp_path):
    private = tmp_path / "private"
    private.touch(0o600)
    link = tarfile.TarInfo("link")
    link.type, link.linkname = tarfile.LNKTYPE, str(private)
    with tarfile.open("kit.tar", "w") as archive:
        archive.addfile(link)
    assert "cannot unpack the archive kit.tar" in stream("-archives kit.tar -mapper cat").stderr
    assert private.stat().st_mode & 0o777 == 0o600
