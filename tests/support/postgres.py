"""A real PostgreSQL server, on loopback by default, for as long as a test needs it."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.support.harness import free_port, require

PASSWORD = "s3cret-w0rd"


def _programs():
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), shutil.which("initdb")]
    initdb = next(filter(None, found), None)
    require(initdb, "PostgreSQL's server is not installed")
    return Path(initdb).resolve().parent


@contextmanager
def postgres_server(host="127.0.0.1"):
    """Gives the URL of an empty database, with PASSWORD in it. `host` is an address of this machine."""
    programs, port = _programs(), free_port()
    # The server refuses to run as root, and other users cannot enter pytest's own folders.
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            subprocess.run([programs / program, "-D", "data", *arguments], cwd=folder, user=user, check=True)

        run(
            "initdb",
            "-U",
            "tester",
            "--pwfile",
            "password",
            "-A",
            "scram-sha-256",
            "-E",
            "UTF8",
            "--no-sync",
            "--locale=C",
        )
        Path(folder, "data", "pg_hba.conf").write_text("host all all samenet scram-sha-256\n")
        settings = f"-c listen_addresses={host} -c unix_socket_directories= -c fsync=off -c timezone=UTC"
        run("pg_ctl", "-o", f"-p {port} {settings}", "-l", "log", "start")
        try:
            yield f"postgresql://tester:{PASSWORD}@{host}:{port}/postgres"
        finally:
            run("pg_ctl", "-m", "immediate", "stop")
