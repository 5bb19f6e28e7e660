"""The ways to come by a cluster. Each starts the same master and the same workers."""
