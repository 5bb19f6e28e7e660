"""Ctrl-C at any moment of an action cancels its job, and says so briefly."""

import signal
import time
import traceback

import pytest

import mapmill as mm
from mapmill.session.interrupts import uninterrupted
from tests.support.harness import run_script

STUCK = mm.from_pairs({1: 600}).map_values(time.sleep)

WHILE_PYARROW_LOADS = """
    import signal, sys, time
    import mapmill as mm

    def press(event, arguments):
        if event == "import" and arguments[0] == "pyarrow":
            signal.raise_signal(signal.SIGINT)

    stuck = mm.read_text(__file__).map_values(lambda line: time.sleep(600))
    with mm.local(workers=1):
        sys.addaudithook(press)
        try:
            stuck.collect()
        except KeyboardInterrupt:
            print(mm.last_job().state, mm.read_text(__file__).map_values(len).take(1)[0][1])
            raise
"""


def interrupt_once(monkeypatch, owner, name, after_the_call):
    real = getattr(owner, name)

    def interrupted(*arguments, **options):
        monkeypatch.setattr(owner, name, real)
        if after_the_call:
            real(*arguments, **options)
        raise KeyboardInterrupt

    monkeypatch.setattr(owner, name, interrupted)


@pytest.mark.parametrize("action", [STUCK.collect, STUCK.count, STUCK.submit])
@pytest.mark.parametrize("arrived", [True, False])
def test_a_job_is_cancelled_whether_or_not_its_submission_has_arrived(cluster, monkeypatch, action, arrived):
    before = mm.last_job()
    interrupt_once(monkeypatch, cluster.link.master, "SubmitJob", arrived)
    with pytest.raises(KeyboardInterrupt) as caught:
        action()
    job = mm.last_job()
    assert job is not before and job.state == cluster.job(job.id).state == "cancelled"
    assert str(caught.value) == f"job {job.id} was cancelled"
    assert "connection.py" not in "".join(traceback.format_exception(caught.value))


def test_a_job_that_had_ended_is_not_said_to_be_cancelled(cluster, monkeypatch):
    job = mm.from_pairs({1: 1}).submit()
    cluster.job(job.id).wait()
    interrupt_once(monkeypatch, cluster.link.master, "WatchJob", after_the_call=False)
    with pytest.raises(KeyboardInterrupt, match="had already succeeded"):
        job.wait()
    assert job.result().collect() == [(1, 1)]


def test_ctrl_c_between_submitting_and_waiting(tmp_path):
    done = run_script(tmp_path, WHILE_PYARROW_LOADS)
    assert (done.stdout, done.returncode) == ("cancelled 0\n", -signal.SIGINT), done.stderr
    assert done.stderr.endswith("was cancelled\n") and "grpc" not in done.stderr


def test_a_postponed_interrupt_reaches_the_scripts_own_handler():
    events = []
    before = signal.signal(signal.SIGINT, lambda *_: events.append("handled"))
    try:
        with uninterrupted():
            signal.raise_signal(signal.SIGINT)
            events.append("finished")
    finally:
        signal.signal(signal.SIGINT, before)
    assert events == ["finished", "handled"]
