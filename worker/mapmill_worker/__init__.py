"""The worker: a supervisor that talks to the master, and executors that run tasks."""
