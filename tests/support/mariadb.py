"""A real MariaDB server on loopback, for as long as a test needs it."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.support.harness import free_port, require, wait_until
from tests.support.postgres import PASSWORD


def _program(name):
    found = shutil.which(name, path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    require(found, "MariaDB's server is not installed")
    return found


@contextmanager
def mariadb_server():
    """Gives the URL of an empty database, with PASSWORD in it.

    The server has the worst defaults that users meet: Latin-1, no strict mode, and no transactions.
    """
    import pymysql

    install, server, port = _program("mariadb-install-db"), _program("mariadbd"), free_port()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "start.sql").write_text(
            f"CREATE USER tester@'127.0.0.1' IDENTIFIED BY '{PASSWORD}';\n"
            "GRANT ALL ON *.* TO tester@'127.0.0.1' WITH GRANT OPTION;\n"
            "CREATE DATABASE shop;\n"
        )
        shared = ["--no-defaults", f"--datadir={folder}/data", "--innodb-log-file-size=8M"]
        shared += ["--skip-name-resolve", "--debug-no-sync", "--innodb-flush-log-at-trx-commit=0"]
        shared += ["--user=root"] if os.geteuid() == 0 else []
        subprocess.run([install, *shared, "--skip-test-db"], check=True, stdout=subprocess.DEVNULL)
        settings = ["--bind-address=127.0.0.1", f"--port={port}", f"--socket={folder}/socket"]
        settings += ["--character-set-server=latin1", "--sql-mode=", "--default-storage-engine=MyISAM"]
        settings += [f"--init-file={folder}/start.sql", f"--log-error={folder}/log.err"]

        def answers():
            assert process.poll() is None, Path(folder, "log.err").read_text()
            with suppress(pymysql.OperationalError):
                pymysql.connect(host="127.0.0.1", port=port, user="tester", password=PASSWORD).close()
                return True
            return False

        with subprocess.Popen([server, *shared, *settings]) as process:
            try:
                wait_until(answers)
                yield f"mariadb://tester:{PASSWORD}@127.0.0.1:{port}/shop"
            finally:
                process.kill()
