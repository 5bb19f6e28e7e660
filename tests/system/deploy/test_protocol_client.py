"""The client in docs/protocol.md, built from the .proto files in an environment that has no mapmill."""

import re

import pytest

from tests.support.harness import RealCluster, run
from tests.system.deploy.compose import ROOT, output_of

pytestmark = pytest.mark.slow

PYTHON = ROOT / ".venv-protoc/bin/python"


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs/protocol.md").read_text(), re.DOTALL)


def test_the_documented_client_submits_a_job_and_reads_the_answer(tmp_path_factory):
    output_of([ROOT / "protos/generate", tmp_path_factory.mktemp("unused")])  # installs grpcio-tools
    folder = tmp_path_factory.mktemp("client")
    assert "ModuleNotFoundError" in run([PYTHON, "-E", "-c", "import mapmill_common"], cwd=folder).stderr
    protoc = [
        PYTHON,
        "-m",
        "grpc_tools.protoc",
        "-I",
        ROOT / "protos",
        "--python_out=.",
        "--grpc_python_out=.",
    ]
    output_of([*protoc, *(ROOT / "protos").rglob("*.proto")], cwd=folder)
    (folder / "client.py").write_text(blocks("python")[0])

    with RealCluster(tmp_path_factory.mktemp("real"), workers=1) as real:
        assert real.command("certs", "certs", cwd=folder).returncode == 0
        assert output_of([PYTHON, "-E", "client.py", real.address], cwd=folder) == blocks("text")[0]
        swapped = blocks("python")[1] + "master.SubmitJob(job := job_pb2.Job(id='commands', stages=stages))"
        (folder / "client.py").write_text(blocks("python")[0].replace("master.SubmitJob(job)", swapped))
        counts = output_of([PYTHON, "client.py", real.address], cwd=folder)
        assert counts.split() == ["3", "ada", "1", "edsger", "2", "grace"]
