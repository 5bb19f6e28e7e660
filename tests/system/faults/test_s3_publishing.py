"""Whatever fails while a job publishes to S3, success means published and failure means not."""

import itertools
import os

import pytest

import mapmill as mm
from mapmill_common.store.locations import open_store
from mapmill_master.storage import publisher
from tests.support.harness import RealCluster, wait_until
from tests.support.isolation import ISOLATED
from tests.support.s3_relay import Request, refusal, s3_relay

pytestmark = [*ISOLATED, pytest.mark.usefixtures("inline_on_s3")]

OLD = {f"part-0000{n}.txt": b"old\n" for n in range(3)} | {"_SUCCESS": b""}
NEW = {"part-00000.txt": b"0\tnew\n", "_SUCCESS": b""}


@pytest.fixture
def direct(s3):
    """The bucket as mapmill reads it, past the relay."""
    return open_store("s3://test")


@pytest.fixture
def relay(direct, monkeypatch):
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    with s3_relay() as relay:
        yield relay


def make_folder(s3, files):
    folder = os.urandom(4).hex()
    for name, content in files.items():
        s3.put(f"{folder}/{name}", content)
    return folder


def write_new(folder, wait=True):
    return mm.from_pairs({0: "new"}).write_text(f"s3://test/{folder}", overwrite=True, wait=wait)


def read_folder(store, folder):
    return {info.path.partition("/")[2]: store.read(info.path, 0, 99) for info in store.list(folder)}


class Fault:
    """Fails the request with this number, and for an outage all that follow it too."""

    def __init__(self, number, carried_out, is_outage):
        self.number, self.carried_out, self.is_outage = number, carried_out, is_outage
        self.has_come = False
        self._numbers = itertools.count()

    def __call__(self, request):
        # To the store, a read that was carried out is the same as one that was not.
        counts = not self.carried_out or request.method not in ("GET", "HEAD")
        if counts and next(self._numbers) == self.number:
            self.has_come = True
            if self.carried_out:
                request.forward()
        elif not (self.has_come and self.is_outage):
            return request.forward()
        return [refusal(500), None, refusal(403, "AccessDenied")][self.number % 3]


@pytest.mark.parametrize(
    ("old", "carried_out", "is_outage"),
    [(OLD, False, False), (OLD, True, False), (OLD, False, True), (OLD, True, True), ({}, True, True)],
    ids=["refused", "carried out", "outage", "carried out, then outage", "the same in a new folder"],
)
def test_each_request_failed_in_turn(s3, direct, relay, old, carried_out, is_outage, monkeypatch, caplog):
    monkeypatch.setattr(publisher, "_QUIET_SECONDS", 0)
    if is_outage:
        monkeypatch.setattr(publisher, "SETTLING_SECONDS", 0)
        monkeypatch.setattr(publisher, "LATER_TRY_SECONDS", 0.05)
    states, waits = [], 0
    for number in itertools.count():
        folder = make_folder(s3, old)
        relay.rule = fault = Fault(number, carried_out, is_outage)
        caplog.clear()
        try:
            job = write_new(folder, wait=False)
            if is_outage:
                wait_until(lambda job=job: job.state in ("succeeded", "failed") or "waiting" in caplog.text)
                waits += "waiting" in caplog.text
                assert read_folder(direct, folder) in (old, NEW)
                relay.rule = Request.forward
            states.append(job.wait().state)
        except mm.MapmillError:
            states.append("failed")
        relay.rule = Request.forward
        expected = NEW if states[-1] == "succeeded" else old
        assert read_folder(direct, folder) == expected, (number, states[-1])
        if "is published, and" in caplog.text:
            wait_until(lambda folder=folder: not [key for key in s3.keys(folder) if key.endswith(".staged")])
        assert s3.read_folder(folder) == expected, (number, states[-1])
        if not fault.has_come:
            break
    assert states.count("failed") >= 3 and states.count("succeeded") >= 4
    assert waits == is_outage  # Only the write of the commit leaves the outcome open.


def test_a_job_that_ends_before_other_programs_see_its_output_says_so(s3, relay, monkeypatch, capsys):
    monkeypatch.setattr(publisher, "SETTLING_SECONDS", 0)
    relay.rule = lambda request: refusal(500) if request.key.endswith(".txt") else request.forward()
    assert write_new(make_folder(s3, {})).state == "succeeded"
    assert "other programs may not see the new parts" in capsys.readouterr().err


def test_keys_that_may_not_delete_write_a_new_folder_and_leave_an_old_one_whole(s3, direct, relay):
    relay.rule = lambda request: refusal(403, "AccessDenied") if request.is_deletion else request.forward()
    new, old = make_folder(s3, {}), make_folder(s3, OLD)
    write_new(new)
    assert s3.read_folder(new) == read_folder(direct, new) == NEW
    with pytest.raises(mm.MapmillError, match="s3:DeleteObject"):
        write_new(old)
    assert read_folder(direct, old) == OLD and sorted(s3.keys(old)) == sorted(OLD)


def test_a_server_that_refuses_copies_fails_the_job_before_its_commit(s3, direct, relay):
    relay.rule = lambda request: refusal(501) if "x-amz-copy-source" in request.headers else request.forward()
    folder = make_folder(s3, OLD)
    with pytest.raises(mm.MapmillError, match="501"):
        write_new(folder)
    assert read_folder(direct, folder) == OLD and sorted(s3.keys(folder)) == sorted(OLD)


def test_a_server_that_wants_content_md5_for_deleting_many_is_overwritten(s3, relay):
    def rule(request):
        lacks_md5 = request.target.endswith("?delete") and "Content-MD5" not in request.headers
        return refusal(400, "MissingContentMD5") if lacks_md5 else request.forward()

    relay.rule, folder = rule, make_folder(s3, OLD)
    write_new(folder)
    assert s3.read_folder(folder) == NEW and sorted(s3.keys(folder)) == sorted([*NEW, "_mapmill/commit"])


def test_a_master_that_restarts_after_its_commit_waits_for_a_store_that_is_down(s3, relay, tmp_path):
    def down_after_the_commit(request):
        return refusal(503) if any(sent.is_conditional for sent in relay.requests[:-1]) else request.forward()

    def times_waited():
        return real.master.log.count("waiting for the store")

    relay.rule, folder = down_after_the_commit, make_folder(s3, {})
    with RealCluster(tmp_path, workers=1) as real, real.connect():
        job = mm.from_pairs({0: "new"}).write_text(f"s3://test/{folder}", wait=False)
        wait_until(times_waited)
        real.master.restart()
        wait_until(lambda: times_waited() == 2)
        relay.rule = Request.forward
        assert job.wait().state == "succeeded"
    assert s3.read_folder(folder) == NEW
