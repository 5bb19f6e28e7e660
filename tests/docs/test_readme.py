"""The README's commands, but for those that need Docker or a registry, which tests/system runs."""

import re
import shlex
import sys

import pytest

from tests.support.harness import run
from tests.support.readme import FROM_A_CLONE, ROOT


def test_every_word_count_command_counts_words():
    pages = [(ROOT / name).read_text() for name in ("README.md", "docs/cluster.md", "docker-compose.yml")]
    for command in {command for page in pages for command in re.findall(r"examples/wordcount\.py.*", page)}:
        done = run(["sh", "-c", f"{shlex.quote(sys.executable)} {command}"], cwd=ROOT, MAPMILL_SLOTS=1)
        assert re.search(r"(?m)\d the$", done.stdout), done.stderr


@pytest.mark.parametrize("line", [line for line in FROM_A_CLONE if line.startswith("make ")])
def test_ci_runs_each_make_command(line):
    assert line.partition("#")[0].strip() in (ROOT / ".ci/run").read_text().splitlines()
