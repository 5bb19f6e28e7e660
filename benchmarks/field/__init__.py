"""The headline workloads, beside other engines."""
