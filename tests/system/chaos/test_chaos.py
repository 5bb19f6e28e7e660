import re
import subprocess
import sys

import pytest

from tests.support.harness import require
from tests.system.deploy.compose import ROOT, compose_command

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]


@pytest.mark.parametrize(("on", "runs"), [("processes", 5), ("compose", 2)])
def test_faults_change_no_byte_of_the_output(on, runs):
    require(on == "processes" or compose_command(), "needs Docker and Compose")
    command = [sys.executable, "-m", "tests.system.chaos", "--on", on, "--runs", str(runs), "--seed", "1"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert f"{runs} of {runs} runs gave the same bytes" in done.stdout
    if on == "processes":  # in only two runs, every kill may chance to find its worker idle
        assert re.search(r"[1-9]\d* attempts lost", done.stdout), done.stdout
