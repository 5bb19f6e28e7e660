"""docs/tutorial.md, typed into one shell from top to bottom."""

import os
import re
import shlex
import sys
from pathlib import Path

import pytest

from tests.support.harness import Process, free_port, write_script

PAGE = (Path(__file__).parents[2] / "docs" / "tutorial.md").read_text()

# The reader's pause is a guess; this waits until both workers are in the middle of a task.
BOTH_BUSY = """
    import json, subprocess

    def busy():
        workers = json.loads(subprocess.check_output(["mapmill", "workers", "--json"]))
        return sum(worker["busy_slots"] for worker in workers)

    while busy() < 2:
        pass
"""


@pytest.mark.slow
def test_the_commands_print_what_the_page_says(tmp_path):
    address = f"127.0.0.1:{free_port()}"
    commands, expected = ["set -e", "exec 3> printed.txt"], ""
    for before, language, block in re.findall(r"(?s)(.*?)```(\w+)\n(.*?)```", PAGE):
        if language == "python":
            write_script(tmp_path, block, re.findall(r"`(\w+\.py)`", before)[-1])
        elif language == "sh":
            commands.append(f"{{\n{block}}} >&3")
        else:
            expected += block
    waiting = write_script(tmp_path, BOTH_BUSY, "both_busy.py")
    script = "\n".join(commands).replace("127.0.0.1:50051", address)
    script = script.replace("sleep 2", f"python {shlex.quote(str(waiting))}")
    script = script.replace("wait $job", "wait $job; mapmill jobs --json > jobs.json")
    variables = {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "MAPMILL_LISTEN": address,
        "MAPMILL_HTTP": "off",
        "XDG_STATE_HOME": tmp_path / "state",
    }
    ending = "trap 'kill $(jobs -p) 2> /dev/null || true' EXIT"
    with Process(["bash", "-c", f"{ending}\n{script}"], tmp_path / "log", tmp_path, **variables) as shell:
        assert shell.wait() == 0, shell.log
    assert (tmp_path / "printed.txt").read_text() == expected
    assert re.search(r'"lost_attempts": [1-9]', (tmp_path / "jobs.json").read_text())


def test_every_example_is_listed():
    examples = {path.name for path in (Path(__file__).parents[2] / "examples").glob("*.py")}
    assert set(re.findall(r"\]\(\.\./examples/(.+?)\)", PAGE)) == examples
