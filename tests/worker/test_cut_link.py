"""Workers on a network of their own, with no shared folder, whose cable is pulled."""

import shutil
import sys
from contextlib import ExitStack

import pytest

from mapmill_common.rpc.secret import new_secret
from tests.support.harness import MAPMILL, Process, require, run, wait_until, write_script

pytestmark = pytest.mark.slow

JOB = """
    import os, pathlib, time
    import mapmill as mm

    gate = pathlib.Path.cwd()

    def digits(_, line):
        while int(line) % 1000 == 500 and not (gate / "open").exists():
            (gate / f"held-{os.getpid()}").touch()
            time.sleep(0.01)
        yield int(line) % 10, int(line)

    print(sorted(mm.read_text("numbers.txt").map(digits).reduce("sum")))
"""


def test_a_job_finishes_through_a_cut_and_healed_link(tmp_path):
    tools = all(map(shutil.which, ("ip", "unshare", "nsenter")))
    require(
        tools and run(["unshare", "-n", "true"]).returncode == 0, "network namespaces need root and iproute2"
    )
    (tmp_path / "numbers.txt").write_text("\n".join(map(str, range(10_000))))
    secret = new_secret()
    with ExitStack() as stack:

        def start(name, command):
            variables = {"MAPMILL_SECRET": secret, "MAPMILL_MASTER": "127.0.0.1:50051", "TMPDIR": tmp_path}
            return stack.enter_context(Process(command, tmp_path / f"{name}.log", tmp_path, **variables))

        def new_host(name):
            holder = start(
                f"{name}-host", ["unshare", "-n", "sh", "-c", "ip link set lo up; echo up; sleep 999"]
            )
            wait_until(lambda: "up" in holder.log)
            return ["nsenter", "-n", "-t", holder.pid]

        def ip(host, words):
            done = run([*host, "ip", *words.split()])
            assert done.returncode == 0, done.stderr

        hub, workers = new_host("master"), []
        start(
            "master", [*hub, *MAPMILL, "master", "--listen", "0.0.0.0:50051", "--state", tmp_path / "state"]
        )
        for i in range(2):
            host = new_host(f"worker-{i}")
            ip(hub, f"link add wire{i} type veth peer name wire netns {host[-1]}")
            for end, wire, number in ((hub, f"wire{i}", 1), (host, "wire", 2)):
                ip(end, f"address add 10.0.{i}.{number}/24 dev {wire}")
                ip(end, f"link set {wire} up")
            flags = ["--master", f"10.0.{i}.1:50051", "--slots", 1]
            workers.append(start(f"worker-{i}", [*host, *MAPMILL, "worker", *flags]))
        wait_until(lambda: "listens" in (tmp_path / "master.log").read_text())
        client = start("client", [*hub, sys.executable, write_script(tmp_path, JOB)])
        wait_until(lambda: len(list(tmp_path.glob("held-*"))) == 2)
        before = {worker: len(worker.log) for worker in workers}  # they may have waited for it at the start
        for i in range(2):
            ip(hub, f"link set wire{i} down")
        (tmp_path / "open").touch()
        wait_until(
            lambda: all("waiting for the master" in worker.log[before[worker] :] for worker in workers)
        )
        for i in range(2):
            ip(hub, f"link set wire{i} up")
        assert client.wait() == 0, client.log
        assert str([(digit, sum(range(digit, 10_000, 10))) for digit in range(10)]) in client.log
