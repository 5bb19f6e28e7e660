import pytest

from mapmill_master.scheduler.policy import placement


@pytest.fixture(autouse=True)
def first_tasks_come_alone(monkeypatch):
    """Scenarios follow single tasks, though their inputs are small."""
    monkeypatch.setattr(placement, "FIRST_BATCH_TASKS", 1)
