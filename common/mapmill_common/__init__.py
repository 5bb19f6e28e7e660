"""What the client, the master and the workers share."""

import os

# grpcio reads these at import. Its fork handlers can crash children, and its notices would reach users.
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
os.environ.setdefault("GRPC_VERBOSITY", "NONE")
# gRPC's own resolver misses names that only the system knows, such as a VPN's on macOS.
os.environ.setdefault("GRPC_DNS_RESOLVER", "native")

VERSION = "0.1.0"
