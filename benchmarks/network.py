"""A network with nothing but loopback. Ray asks cloud hosts where it runs, whatever its settings say."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from benchmarks.inputs import ROOT


def is_loopback_only() -> bool:
    return [name for name, link in psutil.net_if_stats().items() if link.isup] == ["lo"]


def require_loopback_only() -> None:
    if not is_loopback_only():
        raise SystemExit("Ray is started only in a network that has nothing but loopback")


def loopback_only(command: list[str]) -> list[str]:
    """The command line that runs `command` in such a network."""
    rights = [] if os.geteuid() == 0 else ["--map-root-user"]
    prefix = [
        "unshare",
        "--net",
        *rights,
        "sh",
        "-c",
        'PATH=$PATH:/sbin ip link set lo up && exec "$@"',
        "sh",
    ]
    if not shutil.which("unshare") or subprocess.run([*prefix, "true"]).returncode:
        raise SystemExit(
            "cannot make a network with nothing but loopback, so no other engine will be started. "
            "It takes Linux, `unshare`, `ip`, and either root or user namespaces"
        )
    return [*prefix, *command]


@contextmanager
def scratch_home() -> Iterator[tuple[Path, dict[str, str]]]:
    """A folder, and an environment in which every engine keeps its files there and reports to nobody."""
    # Ray puts sockets there, so the path must be short.
    with TemporaryDirectory(prefix="bench", ignore_cleanup_errors=True) as home:
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        own = {name: value for name, value in os.environ.items() if not name.startswith(("MAPMILL_", "RAY_"))}
        settings = {
            "HOME": home,
            "TMPDIR": home,
            "PYTHONPATH": str(ROOT),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "AWS_EC2_METADATA_DISABLED": "true",
            "SPARK_LOCAL_IP": "127.0.0.1",
            "SPARK_LOCAL_HOSTNAME": "localhost",
            "SPARK_LOCAL_DIRS": home,
        }
        yield Path(home), own | settings
