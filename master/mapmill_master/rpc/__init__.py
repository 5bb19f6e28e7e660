"""The master's gRPC services: one for jobs and workers, and one for the store's files."""
