"""Two clusters to harm, with the same methods. A node is "master" or "worker 1", "worker 2", and so on.

Each fault is a context manager: it strikes on entry, and is mended on exit.
"""

from contextlib import ExitStack, contextmanager

from tests.support.harness import RealCluster
from tests.system.chaos.relay import Relay
from tests.system.deploy.compose import Compose, docker

WORKERS = ["worker 1", "worker 2", "worker 3"]


class Processes:
    """Everything reaches the master through a relay of its own. The last worker has no shared folder."""

    FAULTS = ("kill", "kill", "terminate", "pause", "disconnect", "reset")
    PACE = 1

    def __init__(self, folder, stack: ExitStack):
        real = stack.enter_context(RealCluster(folder))
        self.address, self.secret = real.address, real.secret
        self._relays = {node: Relay(int(real.address.split(":")[1])) for node in ["client", *WORKERS]}
        for relay in self._relays.values():
            stack.callback(relay.close)
        self.client_address = self._relays["client"].address
        self._nodes = {"master": real.master}
        for node in WORKERS:
            address = self._relays[node].address
            self._nodes[node] = real.add_worker(shared=node != WORKERS[-1], MAPMILL_MASTER=address)

    def logs(self):
        return "".join(f"--- {node}\n{process.log[-3000:]}" for node, process in self._nodes.items())

    @contextmanager
    def kill(self, node):
        self._nodes[node].kill()
        yield
        self._nodes[node].start()

    @contextmanager
    def terminate(self, node):
        self._nodes[node].terminate()
        yield
        self._nodes[node].start()

    @contextmanager
    def pause(self, node):
        self._nodes[node].pause()
        yield
        self._nodes[node].resume()

    def disconnect(self, node):
        return self._cut(node, Relay.stalled)

    def reset(self, node):
        return self._cut(node, Relay.refusing)

    @contextmanager
    def _cut(self, node, how):
        with ExitStack() as cuts:
            for relay in self._relays.values() if node == "master" else [self._relays[node]]:
                cuts.enter_context(how(relay))
            yield


class Containers:
    FAULTS = ("kill", "kill", "terminate", "pause", "disconnect")
    # Docker takes a while to strike, so the job must last longer.
    PACE = 3

    def __init__(self, folder, stack: ExitStack):
        self._compose = stack.enter_context(Compose())
        self._compose.up(len(WORKERS))
        self.address = self.client_address = self._compose.address
        self.secret = self._compose.secret()
        ids = self._compose.containers("master") + self._compose.containers("worker")
        self._ids = dict(zip(["master", *WORKERS], ids, strict=True))

    def logs(self):
        return self._compose("logs", "--no-color", "--tail", "40")

    def kill(self, node):
        return self._between(node, ["kill"], ["start"])

    def terminate(self, node):
        return self._between(node, ["stop"], ["start"])

    def pause(self, node):
        return self._between(node, ["pause"], ["unpause"])

    def disconnect(self, node):
        network, service = self._compose.network, node.split()[0]
        return self._between(
            node, ["network", "disconnect", network], ["network", "connect", "--alias", service, network]
        )

    @contextmanager
    def _between(self, node, strike, mend):
        docker(*strike, self._ids[node])
        try:
            yield
        finally:
            docker(*mend, self._ids[node])
