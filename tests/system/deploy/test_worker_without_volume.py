import pytest

import mapmill as mm
from mapmill_common.rpc.secret import new_secret
from tests.support.harness import free_port, read_folder, wait_until
from tests.system.deploy.compose import build_image

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]


def test_a_worker_with_no_volume_works_through_the_master(has_compose, tmp_path, monkeypatch):
    # The `with` blocks clean up, so testcontainers need not pull a container that does.
    monkeypatch.setenv("TESTCONTAINERS_RYUK_DISABLED", "true")
    from testcontainers.core.container import DockerContainer
    from testcontainers.core.network import Network

    secret, port = new_secret(), free_port()
    (tmp_path / "numbers.txt").write_text("".join(f"{number}\n" for number in range(10_000)))

    def container(command):
        made = DockerContainer(build_image()).with_network(network).with_command(command)
        return made.with_env("MAPMILL_SECRET", secret)

    with Network() as network:
        master = container("master").with_network_aliases("master")
        master.ports["50051/tcp"] = ("127.0.0.1", port)  # `with_bind_ports` would publish it on every address
        with master, container("worker --master master:50051 --slots 2") as worker:
            assert worker.get_wrapped_container().attrs["Mounts"] == []
            wait_until(lambda: b"listens" in master.get_logs()[1], "the master to listen")
            with mm.connect(f"127.0.0.1:{port}", secret), mm.options(split_size=5000):
                numbers = mm.read_text(tmp_path / "numbers.txt").map_values(int)
                numbers.key_by(lambda number: number % 2).reduce("sum").sort().write_text(tmp_path / "out")

    assert b"".join(read_folder(tmp_path / "out").values()) == b"0\t24995000\n1\t25000000\n"
