"""A worker, which mincemeat calls a client."""

import logging
import sys

from mapmill_common.errors import ClusterError
from mincemeat.ports import DEFAULT_PORT, LOOPBACK, address_of

TIMEOUT_SECONDS = 10
_log = logging.getLogger("mincemeat")


class Client:
    password = ""
    slots = 1

    def conn(self, server: str = LOOPBACK, port: int = DEFAULT_PORT) -> None:
        """Work for the server until its job is over. With no server there, say so and return."""
        from mapmill.launchers.external_worker import work_for_master
        from mapmill_common.rpc.connection import MasterAway, SecretRefused

        address = address_of(server, port)
        try:
            work_for_master(
                address, self.password, self.slots, TIMEOUT_SECONDS, lambda: _log.info("joined %s", address)
            )
        except MasterAway as away:
            _log.debug("%s", away)
            print(
                f"mincemeat: no server answered at {address} within {TIMEOUT_SECONDS} seconds. "
                "Its job may be over already: a server starts on its own cores, and waits for no worker.",
                file=sys.stderr,
            )
        except SecretRefused:
            raise ClusterError(
                f"the server at {address} refused the password: give the one that run_server was given. "
                "One of under 20 characters works only for the user who started the server"
            ) from None
        else:
            _log.info("the job is over")
