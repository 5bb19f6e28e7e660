"""An output folder is the old one or the new one, whole, whenever its publisher dies."""

import errno
import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import count, groupby

import pytest

import mapmill as mm
from mapmill_common.errors import OutputError, OutputExists
from mapmill_common.store import publishing
from tests.support.harness import MAPMILL, RealCluster, read_folder, run, wait_until
from tests.system.faults import kill_switch

OLD = {f"part-0000{n}.txt": b"old\n" for n in range(3)} | {"_SUCCESS": b""}
NEW = {"part-00000.txt": b"0\tnew\n", "part-00001.txt": b"1\tnew\n", "_SUCCESS": b""}
KILL_SWITCH = [sys.executable, kill_switch.__file__]


def fill(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for path in folder.iterdir():
        path.unlink()
    for name, data in files.items():
        (folder / name).write_bytes(data)


def state_of(parent):
    if (parent / "out").exists():
        files = read_folder(parent / "out")
        assert files in (OLD, NEW)
        return "old" if files == OLD else "new"
    aside = [read_folder(folder) for folder in parent.glob("out.replaced-*")]
    assert aside in ([], [OLD])
    return "set aside" if aside else "none"


@pytest.mark.parametrize(
    ("way", "states"),
    [
        ("new", ["none", "new"]),
        ("overwrite", ["old", "new"]),
        ("no links", ["old", "new"]),
        ("no exchange", ["old", "set aside", "new"]),
    ],
)
def test_a_kill_at_any_step_leaves_a_whole_folder_and_the_next_write_tidies_up(tmp_path, way, states):
    fill(tmp_path / "parts", {name: data for name, data in NEW.items() if data})
    (tmp_path / "before").mkdir()
    if way != "new":
        fill(tmp_path / "before" / "out", OLD)
    done = run([*KILL_SWITCH, "each-step", tmp_path, way])
    assert done.returncode == 0, done.stderr
    parents = sorted(tmp_path.glob("[0-9]*"), key=lambda parent: int(parent.name))
    assert len(parents) > 10
    assert [state for state, _ in groupby(map(state_of, parents))] == states
    assert state_of(parents[-2]) == "new"  # so a kill came after the swap, too
    for parent in parents:
        publishing.publish(str(parent / "out"), kill_switch.parts_in(tmp_path / "parts"), overwrite=True)
        assert state_of(parent) == "new" and not list(parent.glob(".*"))


@pytest.mark.parametrize("has_exchange", [True, False])
def test_with_each_call_failed_in_turn_an_error_means_not_published(tmp_path, monkeypatch, has_exchange):
    def failing(call):
        def fail_in_turn(*arguments, **options):
            if next(calls) == number:
                raise OSError(errno.EIO, "the disk is failing")
            return call(*arguments, **options)

        return fail_in_turn

    fill(tmp_path / "parts", {name: data for name, data in NEW.items() if data})
    if not has_exchange:
        monkeypatch.setattr(publishing, "_rename", lambda *_: False)
    states = []
    for number in count():
        fill(folder := tmp_path / str(number) / "out", OLD)
        calls = count()
        with monkeypatch.context() as patch:
            for name in ("fsync", "rename", "unlink", "mkdir"):
                patch.setattr(os, name, failing(getattr(os, name)))
            try:
                publishing.publish(str(folder), kill_switch.parts_in(tmp_path / "parts"), overwrite=True)
                states.append("new")
            except OutputError:
                states.append("old")
        assert state_of(folder.parent) == states[-1]
        if next(calls) <= number:
            break
    assert states.count("old") > 3 < states.count("new")


def test_of_many_writers_of_one_new_folder_exactly_one_succeeds(tmp_path):
    def write(round_, writer):
        try:
            publishing.publish(str(tmp_path / f"out-{round_}"), parts[writer], overwrite=False)
        except OutputExists:
            return None
        return writer

    for writer in range(4):
        fill(tmp_path / str(writer), {f"part-0000{n}": b"%d" % writer for n in range(2)})
    parts = [kill_switch.parts_in(tmp_path / str(writer)) for writer in range(4)]
    with ThreadPoolExecutor(4) as pool:
        for round_ in range(25):
            (winner,) = set(pool.map(write, [round_] * 4, range(4))) - {None}
            expected = read_folder(tmp_path / str(winner)) | {"_SUCCESS": b""}
            assert read_folder(tmp_path / f"out-{round_}") == expected
    assert not list(tmp_path.glob(".*"))


@pytest.mark.slow
@pytest.mark.parametrize("overwrite", [True, False])
def test_a_master_that_is_killed_while_it_publishes_finishes_after_its_restart(tmp_path, overwrite):
    seen = set()
    with RealCluster(tmp_path, workers=1) as real, real.connect():
        master, arguments = real.master, real.master.command[len(MAPMILL) :]
        # Most steps of an overwrite only delete the old files.
        for step in count(0, 3 if overwrite else 1):
            parent = real.shared / str(step)
            fill(parent / "out" if overwrite else parent, OLD if overwrite else {})
            master.command = [*KILL_SWITCH, "command", str(step), *arguments]
            master.restart()
            pairs = mm.from_pairs({0: "new", 1: "new"}, splits=2)
            job = pairs.write_text(f"shared://{step}/out", overwrite=overwrite, wait=False)
            with ThreadPoolExecutor(1) as pool:
                waiting = pool.submit(job.wait)
                wait_until(lambda waiting=waiting: waiting.done() or master.popen.poll())
                status = master.popen.poll()
                if status:
                    master.command = [*MAPMILL, *arguments]
                    try:
                        seen.add(state_of(parent))
                    finally:
                        master.start()
                waiting.result()
            assert state_of(parent) == "new" and os.listdir(parent) == ["out"]
            if not status:
                break
            assert status == -signal.SIGKILL
    assert seen == {"old" if overwrite else "none", "new"}
