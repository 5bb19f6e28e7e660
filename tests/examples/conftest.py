import runpy
import sys

import pytest

from tests.examples.answers import EXAMPLES, lines_of


@pytest.fixture
def example(cluster, capsys, monkeypatch):
    """Runs an example on the shared cluster, and gives the lines that it printed."""

    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
        return lines_of(capsys.readouterr().out)

    return run
