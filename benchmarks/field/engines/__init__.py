"""The workloads as a user of each engine would write them. Each module imports only its own engine."""
