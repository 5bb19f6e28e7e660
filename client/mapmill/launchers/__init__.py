"""The ways to start or reach a cluster. All of them run the same master and worker code."""
