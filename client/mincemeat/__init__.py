"""mincemeat's interface, on mapmill's engine.

server = mincemeat.Server()
server.datasource = dict(enumerate(lines))
server.mapfn = mapper
server.reducefn = reducer
results = server.run_server(password="changeme")
"""

from mincemeat.client import Client
from mincemeat.ports import DEFAULT_PORT
from mincemeat.server import Server

__all__ = ["DEFAULT_PORT", "Client", "Server"]
