"""The README's example, from an installation that knows nothing of this checkout."""

import os
import sys

import pytest

from tests.support.harness import RealCluster, require, run
from tests.support.readme import EXAMPLE, FROM_A_CLONE, ROOT


def succeeded(command, **options):
    done = run(command, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.slow
@pytest.mark.timeout(400)
@pytest.mark.parametrize("form", ["clone", "git"])
def test_the_example_runs_embedded_and_on_three_workers(tmp_path, monkeypatch, shared_data, form):
    succeeded([sys.executable, "-m", "venv", tmp_path / "env"])
    python, pip = tmp_path / "env/bin/python", tmp_path / "env/bin/pip"
    if form == "clone":
        (line,) = (line for line in FROM_A_CLONE if line.startswith("pip "))
        succeeded(["sh", "-c", line], cwd=ROOT, PATH=f"{pip.parent}{os.pathsep}{os.environ['PATH']}")
    else:
        require((ROOT / ".git").exists(), "needs a git checkout")
        succeeded([pip, "install", "--no-compile", f"git+{ROOT.as_uri()}"])
    assert list(tmp_path.glob("env/lib/*/site-packages/mapmill/py.typed"))
    (tmp_path / "books").symlink_to(shared_data / "gutenberg")
    (tmp_path / "job.py").write_text(EXAMPLE)
    answer = "[('the', 32142), ('and', 23886), ('to', 15822), "

    assert succeeded([python, "job.py"], cwd=tmp_path).startswith(answer)
    monkeypatch.setattr("tests.support.harness.MAPMILL", [tmp_path / "env/bin/mapmill"])
    with RealCluster(tmp_path, workers=3) as real:
        assert succeeded([python, "job.py"], cwd=tmp_path, **real.variables).startswith(answer)
        assert len(real.json("jobs")) == 1
