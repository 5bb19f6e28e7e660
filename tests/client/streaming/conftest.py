import shlex
from pathlib import Path
from typing import NamedTuple

import pytest

from mapmill.streaming.command import run_streaming
from tests.support.harness import read_folder


class Ended(NamedTuple):
    status: int
    stderr: str
    parts: dict

    @property
    def text(self):
        assert self.status == 0, self.stderr
        return b"".join(self.parts.values())


@pytest.fixture
def stream(cluster, tmp_path, monkeypatch, capsys):
    """Run `mapmill streaming` on the tests' cluster. `data` is its input, unless the flags name one."""
    monkeypatch.chdir(tmp_path)

    def run(flags, data=b"x\n"):
        words = shlex.split(flags) if isinstance(flags, str) else list(flags)
        if "-input" not in words:
            Path("in.txt").write_bytes(data)
            words += ["-input", "in.txt"]
        status = run_streaming([*words, "-output", "out"])
        return Ended(status, capsys.readouterr().err, read_folder("out") if Path("out").is_dir() else {})

    return run
