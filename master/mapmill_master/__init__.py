"""The master: schedules and retries tasks, and never runs or unpickles user code."""
