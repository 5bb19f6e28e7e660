"""The simulator finds no fault in the scheduler, and finds those that are put there."""

import pytest

from mapmill_master.scheduler.outbox import Outbox
from mapmill_master.scheduler.policy.reconciliation import Reconciler
from mapmill_master.scheduler.state.job import JobRun
from tests.simulator.run import SimulationFailed, simulate


def test_a_hundred_seeds_pass_and_repeat_exactly():
    seen = simulate(range(100))
    assert seen == simulate(range(100))
    assert all(
        seen[what] for what in ("faults: kill master", "reports of lost input", "backups", "attempts lost")
    )


def test_a_thousand_seeds_pass():
    seen = simulate(range(1000))
    assert seen["jobs succeeded"] > 1000 and seen["attempts that end on stale input"] > 20


def accept_a_stale_report(self, name):
    stage = (
        self._lifecycle.jobs[name.job_id].active.get(name.stage)
        if name.job_id in self._lifecycle.jobs
        else None
    )
    return stage if stage and name.task < stage.count and name.task not in stage.wins else None


def acknowledge_before_journalling(self, decision):
    self._ready.append(decision)


def forget_a_downstream_rerun(self, source, tasks, downstream, reopen=JobRun.reopen):
    kept = {stage: stage.wins for stage in downstream}
    reopen(self, source, tasks, downstream)
    for stage, wins in kept.items():
        stage.keep_only(wins)


@pytest.mark.parametrize(
    ("owner", "method", "broken", "verdict"),
    [
        (Reconciler, "stage_to_resume", accept_a_stale_report, "a winner read a file that no longer counts"),
        (Outbox, "decide", acknowledge_before_journalling, "was forgotten|a final status changed"),
        (JobRun, "reopen", forget_a_downstream_rerun, "a winner read a file that no longer counts"),
    ],
    ids=["stale report", "early acknowledgement", "no downstream rerun"],
)
def test_a_deliberate_break_is_caught_with_its_seed(monkeypatch, owner, method, broken, verdict):
    monkeypatch.setattr(owner, method, broken)
    with pytest.raises(SimulationFailed, match=rf"seed \d+: .*({verdict})"):
        simulate(range(1000))


@pytest.fixture
def first_tasks_come_alone():
    """Not here: the simulator runs the scheduler as it is."""
