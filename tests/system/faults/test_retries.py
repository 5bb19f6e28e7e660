"""Whatever runs twice, and whatever is lost in between, each record counts once."""

import os
import random
import shutil
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

import mapmill as mm
from mapmill_common.blocks.files import BlockReader
from mapmill_common.proto.job_pb2 import Blob
from mapmill_common.store.folder import FolderStore
from tests.support.harness import RealCluster, read_folder, wait_until
from tests.system.faults.gates import Gate

RECORDS = list(range(400))


@pytest.fixture(scope="module")
def _one_worker(tmp_path_factory):
    with RealCluster(tmp_path_factory.mktemp("retries"), workers=1) as real:
        yield real


@pytest.fixture
def real(_one_worker):
    """It has one slot, so tasks run one by one, in order."""
    with _one_worker.connect(), mm.options(backups=False):
        yield _one_worker


@pytest.fixture
def gate(tmp_path):
    gate = Gate(tmp_path / "gate")
    yield gate
    gate.open()


def numbers(splits=4):
    return mm.from_pairs([(number, number) for number in RECORDS], splits=splits)


def scratch_files(real, job, stage="*"):
    return sorted(real.shared.glob(f".mapmill/*/jobs/{job.id}/{stage}-*"))


def written_values(folder):
    lines = b"".join(read_folder(folder).values()).decode().splitlines()
    return sorted(int(line.split("\t")[1]) for line in lines)


def ungroup_at(gate):
    wait = gate.wait

    def ungroup(key, values):
        wait()
        for value in values:
            mm.increment("records")
            yield key, value

    return ungroup


def test_a_reducer_that_is_killed_between_writing_and_reporting_counts_once(tmp_path, gate):
    with RealCluster(tmp_path, workers=1) as real, real.connect():
        job = numbers().reduce(ungroup_at(gate), partitions=2).write_text("shared://out", wait=False)
        worker_pid, _ = gate.await_arrival()
        psutil.Process(worker_pid).suspend()  # the executor goes on, but nobody reports for it
        gate.open()
        wait_until(lambda: scratch_files(real, job, 1))
        real.workers[0].restart()
        assert job.wait().counters == {"records": len(RECORDS)}
        assert job.status().stages[1].lost_attempts == 1
        assert written_values(real.shared / "out") == RECORDS
        wait_until(lambda: not scratch_files(real, job))


def test_a_frozen_worker_that_wakes_after_the_job_changes_nothing(tmp_path, gate):
    wait = gate.wait

    def stamp(key, values):
        wait()
        return os.getpid()

    with RealCluster(tmp_path, workers=1) as real, real.connect():
        job = numbers().reduce(stamp, partitions=3).write_text("shared://out", wait=False)
        _, frozen_pid = gate.await_arrival()
        real.workers[0].pause()
        gate.open()
        other = real.add_worker()
        job.wait()
        output = read_folder(real.shared / "out")
        assert frozen_pid not in written_values(real.shared / "out")
        other.terminate()
        real.workers[0].resume()
        assert numbers().count() == len(RECORDS)  # so its only slot is done with the old attempt
        wait_until(lambda: not scratch_files(real, job))
        assert read_folder(real.shared / "out") == output


def test_with_random_keys_a_lost_map_file_reruns_the_reducer_that_had_finished(real, gate, tmp_path):
    wait, begun, first = gate.wait, [], tmp_path / "first"

    def ungroup(key, values):
        if not begun and first.exists():  # This is the first key of a later partition.
            wait()
        begun.append(first.touch())
        yield from ((key, value) for value in values)

    scattered = numbers().key_by(lambda _: random.randrange(1000))
    job = scattered.reduce(ungroup, partitions=3).write_text("shared://random", wait=False)
    _, executor_pid = gate.await_arrival()
    wait_until(lambda: job.status().stages[1].done == 1)
    scratch_files(real, job, 0)[1].unlink()
    psutil.Process(executor_pid).kill()  # it has the whole of so small a file in memory
    gate.open()
    maps, reduces = job.wait().status().stages
    assert written_values(real.shared / "random") == RECORDS
    assert maps.attempts > 4 and reduces.attempts > 5


def cut_at_a_block(path):
    index = BlockReader.open(FolderStore(None), Blob(path=str(path))).index
    os.truncate(path, index.byte_ends[0])


def flip_bits(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 3] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize(
    "damage",
    [lambda path: os.truncate(path, 0), cut_at_a_block, flip_bits, lambda path: shutil.rmtree(path.parent)],
    ids=["cut to nothing", "cut at a block", "one bit flipped", "all deleted"],
)
def test_a_damaged_shuffle_file_is_recomputed(real, gate, damage):
    wait = gate.wait

    def spread(number, _):
        if number == RECORDS[-1]:
            wait()
        for key in range(number * 200, (number + 1) * 200):
            yield key, key

    job = numbers(splits=2).map(spread).reduce("sum", partitions=2).submit()
    gate.await_arrival()
    damage(scratch_files(real, job, 0)[0])
    gate.open()
    assert job.result().fold(int.__add__, 0) == sum(range(len(RECORDS) * 200))
    assert job.status().stages[0].attempts > 2


def test_a_damaged_stored_result_is_an_error(real):
    cached = numbers().map_values(str).cache()
    flip_bits(scratch_files(real, mm.last_job())[0])
    with pytest.raises(mm.JobFailed, match="expired or is damaged"):
        cached.map_values(int).collect()
    with pytest.raises(mm.MapmillError, match=r"checksum|damaged"):
        cached.collect()


@pytest.fixture(params=["the client's", "shared"])
def output(request, real, tmp_path):
    """A folder as a job names it, and as the test reaches it."""
    if request.param == "shared":
        return f"shared://{tmp_path.name}", real.shared / tmp_path.name
    return tmp_path / "out", tmp_path / "out"


def test_five_parts_are_overwritten_by_two_that_were_made_from_them(output, gate):
    (name, folder), wait = output, gate.wait
    numbers(splits=5).write_text(name)
    old = read_folder(folder)
    assert len(old) == 6

    def keep(key, values):
        wait()
        return values[0]

    pairs = mm.read_text(name).map(lambda _, line: [tuple(line.split("\t"))]).reduce(keep, partitions=2)
    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(pairs.write_text, name, overwrite=True)
        try:
            gate.await_arrival()
            assert read_folder(folder) == old
        finally:
            gate.open()
        writing.result()
    assert list(read_folder(folder)) == ["_SUCCESS", "part-00000.txt", "part-00001.txt"]
    assert written_values(folder) == RECORDS


@pytest.mark.parametrize("when", ["before", "during"])
def test_overwrite_spares_a_folder_that_holds_other_files(output, when):
    name, folder = output
    numbers().write_text(name)
    expected = read_folder(folder) | {"notes.txt": b"mine"}
    if when == "before":
        (folder / "notes.txt").write_text("mine")

    def add_notes(value):
        (folder / "notes.txt").write_text("mine")
        return value

    with pytest.raises(mm.MapmillError, match=r"notes\.txt"):
        numbers(splits=1).map_values(add_notes).write_text(name, overwrite=True)
    assert read_folder(folder) == expected


@pytest.mark.parametrize("change", ["replace", "grow", "delete"])
def test_an_input_file_that_changes_during_the_job_fails_it_by_name(real, gate, change):
    path, wait = real.shared / f"{change}.txt", gate.wait
    path.write_text("old\n" * 100)
    job = mm.read_text(f"shared://{path.name}").map_values(lambda line: wait()).submit()
    gate.await_arrival()
    if change == "replace":
        (other := path.with_suffix(".new")).write_text("new\n" * 100)
        shutil.copystat(path, other)
        other.replace(path)
    elif change == "grow":
        with path.open("a") as file:
            file.write("more\n")
    else:
        path.unlink()
    gate.open()
    with pytest.raises(mm.JobFailed, match=rf"{path.name}.*(changed|deleted|gone)"):
        job.wait()


def test_a_waiting_client_is_told_when_the_master_comes_back_without_its_state(tmp_path, gate):
    wait = gate.wait
    with RealCluster(tmp_path, workers=1) as real, real.connect(), ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(numbers().map_values(lambda _: wait()).submit().wait)
        gate.await_arrival()
        real.master.kill()
        shutil.rmtree(real.state)
        real.master.start()
        with pytest.raises(mm.MapmillError, match="lost its state"):
            waiting.result()


def test_finished_tasks_do_not_run_again_after_the_master_is_killed(tmp_path, gate):
    wait, log = gate.wait, tmp_path / "log"

    def note(number):
        with log.open("a") as file:
            file.write(f"{number}\n")
        return number

    with RealCluster(tmp_path, workers=1) as real, real.connect():
        job = numbers().map_values(note).reduce(lambda key, values: wait(), partitions=2).submit()
        gate.await_arrival()
        real.workers[0].restart()
        real.master.restart()
        gate.open()
        assert job.result().count() == len(RECORDS)
    assert sorted(map(int, log.read_text().split())) == RECORDS
