"""The virtual environments of the other engines, which are no dependency of the project."""

import subprocess
import sys
from importlib.util import find_spec

from benchmarks.field.lineup import ENGINES
from benchmarks.inputs import ROOT
from benchmarks.reporting import progress

_DASK = "dask[distributed]==2026.11.0"
# Ray Data cannot read files without aiohttp, though it does not ask for it.
_PACKAGES = {
    "full": [
        _DASK,
        "pyspark==4.3.0",
        "ray[data]==2.61.0",
        "duckdb==2.0.1",
        "pandas",
        "aiohttp",
        "matplotlib",
    ],
    "no-pandas": [_DASK],
}


def environment_for(engine: str, workload: str) -> str | None:
    """None stands for this process's own."""
    apart = ENGINES[engine].installed_apart
    if workload == "cold":
        return "no-pandas" if apart or find_spec("pandas") else None
    return "full" if apart or workload == "cold-pandas" else None


def python_of(environment: str | None) -> str:
    """Installs the environment, with this checkout in it, unless that was done before."""
    if environment is None:
        return sys.executable
    folder = ROOT / ".venv-peers" / environment
    python, stamp, packages = str(folder / "bin" / "python"), folder / "installed", _PACKAGES[environment]
    if not stamp.exists() or stamp.read_text().split() != packages:
        progress(f"Installing {', '.join(packages)} in {folder}")
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *packages, "-e", ROOT], check=True)
        stamp.write_text("\n".join(packages))
    return python
