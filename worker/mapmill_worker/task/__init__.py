"""One task in an executor: read its input, run its steps, write its output."""
