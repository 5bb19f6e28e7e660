"""The part of a worker that talks to the master and watches the executors. It never runs users' functions."""
