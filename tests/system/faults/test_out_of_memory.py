"""The kernel's own killer, in a container with a limit."""

import pytest

from tests.support.harness import require
from tests.system.deploy.compose import build_image, compose_command, docker

SCRIPT = """
import mapmill as mm

with mm.local(workers=1, memory="256MB"), mm.options(max_attempts=1):
    try:
        mm.from_pairs({0: 2 << 30}).map_values(lambda size: len(b"x" * size)).collect()
    except mm.JobFailed as failure:
        print(failure)
    print(mm.from_pairs({"next": 1}).reduce("sum").collect())
"""


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_a_function_that_uses_up_the_memory_is_named_and_the_next_job_runs():
    require(compose_command(), "needs Docker and Compose")
    limits = ["--memory", "600m", "--memory-swap", "600m", "--network", "none"]
    printed = docker("run", "--rm", *limits, "--entrypoint", "python", build_image(), "-c", SCRIPT)
    assert "SIGKILL" in printed and "ran out of memory" in printed
    assert printed.endswith("[('next', 1)]\n")
