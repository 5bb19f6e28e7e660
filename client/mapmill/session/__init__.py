"""The client's side of a cluster: the connection, uploads, and submitting and following jobs."""
