"""A source and a sink from outside the packages, as the architecture page has them."""

import re
from pathlib import Path

import pytest

from tests.support.harness import RealCluster, run_script

PAGE = (Path(__file__).resolve().parents[2] / "docs" / "architecture.md").read_text()
CONNECTORS, SCRIPT = re.findall(r"(?s)```python\n(.*?)```", PAGE)


@pytest.mark.parametrize("is_embedded", [True, False])
def test_a_toy_source_and_sink(tmp_path, is_embedded):
    (tmp_path / "toys.py").write_text(CONNECTORS)
    script = SCRIPT + "print([stage.tasks for stage in job.status().stages])"
    if is_embedded:
        done = run_script(tmp_path, script, MAPMILL_SLOTS=1)
    else:
        with RealCluster(tmp_path, workers=1) as real:
            done = run_script(tmp_path, script, **real.variables)
    assert done.stdout.startswith("[1, 3, "), done.stderr
    assert (tmp_path / "squares.txt").read_text().split() == [str(n * n) for n in range(30)]
