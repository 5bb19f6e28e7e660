"""The project's own Compose file, run under a name and on ports that nothing else uses."""

import atexit
import functools
import json
import os
import secrets
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from mapmill.cluster import connect
from tests.support.harness import environment, free_port, wait_until

ROOT = Path(__file__).resolve().parents[3]
# A tag of its own, so that a run from another checkout cannot swap the image under this one.
IMAGE = f"mapmill:test-{secrets.token_hex(4)}"


def _works(*command):
    return bool(shutil.which(command[0])) and subprocess.run(command, capture_output=True).returncode == 0


@functools.cache
def compose_command():
    """Whichever Compose is installed, or None without it or without a Docker engine."""
    forms = (["docker", "compose"], ["docker-compose"]) if _works("docker", "info") else ()
    return next((form for form in forms if _works(*form, "version")), None)


def output_of(command, **options):
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{command} failed:\n{done.stdout[-4000:]}{done.stderr[-4000:]}"
    return done.stdout


def docker(*arguments):
    return output_of(["docker", *arguments])


@functools.cache
def build_image():
    Compose()("build", "master")
    atexit.register(subprocess.run, ["docker", "rmi", "--no-prune", IMAGE], capture_output=True)
    return IMAGE


class Compose:
    def __init__(self):
        self.project = f"mapmill-test-{secrets.token_hex(4)}"
        self.network = f"{self.project}_default"
        ports = {name: free_port() for name in ("MAPMILL_PORT", "MAPMILL_PAGE_PORT", "PROMETHEUS_PORT")}
        self.address, self.http, self.prometheus = (f"127.0.0.1:{port}" for port in ports.values())
        self._variables = {"MAPMILL_IMAGE": IMAGE, **ports}

    def __enter__(self):
        build_image()
        return self

    def __exit__(self, *_):
        self("down", "--volumes", "--timeout", "2")

    def __call__(self, *arguments, cwd=ROOT):
        return output_of([*self._command(), *arguments], cwd=cwd, env=environment(PWD=cwd, **self._variables))

    def shell(self, lines, cwd):
        """Run lines from the docs, with this project and its port in the place of the default ones."""
        script = "\n".join(lines).replace("docker compose", shlex.join(self._command()))
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        variables = environment(PATH=path, **self._variables)
        port = self.address.partition(":")[2]
        return output_of(["sh", "-ec", script.replace(":50051", f":{port}")], cwd=cwd, env=variables)

    def _command(self):
        return [*compose_command(), "-f", str(ROOT / "docker-compose.yml"), "-p", self.project]

    def up(self, workers, *more_services):
        """Start or rescale, and wait until the master and all workers are healthy."""
        self("up", "-d", "--scale", f"worker={workers}", "master", "worker", *more_services)
        wait_until(lambda: len(self.containers(None, "health=healthy")) == 1 + workers, "health", 120)

    def containers(self, service, *filters):
        """The ids of the running ones."""
        labels = {"project": self.project, "service": service}
        filters += tuple(f"label=com.docker.compose.{key}={value}" for key, value in labels.items() if value)
        return sorted(docker("ps", "-q", *(f"--filter={each}" for each in filters)).split())

    def inspect(self, service=None):
        return json.loads(docker("inspect", *self.containers(service)))

    def secret(self):
        return self("exec", "-T", "master", "mapmill", "secret").strip()

    def connect(self):
        return connect(self.address, self.secret())
