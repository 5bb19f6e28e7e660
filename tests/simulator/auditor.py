"""Sees all that leaves the master, and holds it to its promises."""

from collections import Counter

from mapmill_common.proto.master_pb2 import JobStatus
from tests.simulator.worker import POISON


class Auditor:
    def __init__(self, world):
        self.world = world
        self.expected = {}
        self.acknowledged_jobs = set()
        self.finals = {}
        self.destroyed = {}
        """The files that a fault took, with what they held."""
        self._numbers = set()
        self._acknowledged_wins = set()
        self._must_survive = set()

    def acknowledged(self, job_id):
        self.acknowledged_jobs.add(job_id)

    def answered(self, reports, assignment):
        for task in assignment.tasks:
            assert task.attempt.number not in self._numbers, "an attempt's number was used twice"
            self._numbers.add(task.attempt.number)
        self.world.seen["assignments of several tasks"] += len(assignment.tasks) > 1
        self._acknowledged_wins.update(
            report.attempt.number for report in reports if report.HasField("output")
        )

    def check_wins(self, scheduler):
        for job in scheduler.jobs.values():
            for stage in job.stages:
                for win in stage.wins.values() if stage.inputs else ():
                    for source, task, number in self.world.sources[win.number]:
                        theirs = job.stages[source].wins.get(task)
                        assert theirs and theirs.number == number, (
                            "a winner read a file that no longer counts"
                        )

    def crashed(self, scheduler):
        self._must_survive = _wins(scheduler) & self._acknowledged_wins
        self.count_attempts(scheduler)

    def count_attempts(self, scheduler):
        self.world.seen["backups"] += scheduler.attempts.backups
        self.world.seen.update(
            {f"attempts {outcome}": n for outcome, n in scheduler.attempts.outcomes.items()}
        )

    def restarted(self, scheduler):
        assert all(map(scheduler.knows, self.acknowledged_jobs)), "an acknowledged job was forgotten"
        for job_id, final in self.finals.items():
            assert scheduler.status(job_id) == final, "a final status changed"
        assert self._must_survive <= _wins(scheduler), "an acknowledged win was forgotten"
        self.check_wins(scheduler)

    def ended(self, status):
        assert self.finals.setdefault(status.id, status) == status, "a job ended twice"
        expected = self.expected[status.id]
        self.world.seen[f"jobs {JobStatus.State.Name(status.state).lower()}"] += 1
        if status.state == JobStatus.CANCELLED:
            assert expected.may_be_cancelled
        elif status.state == JobStatus.FAILED:
            assert expected.is_poisoned and "poison" in status.error, f"a healthy job failed: {status.error}"
        else:
            self._check_result(status, expected)

    def _check_result(self, status, expected):
        job, files = expected.job, self.destroyed | self.world.store
        if job.HasField("destination"):
            parts = self.world.published[job.id]
        else:
            parts = [files[file.blob.path] for file in status.results]
        records, right = [record for part in parts for _, record in part], expected.result
        assert status.result_rows == len(records) and POISON not in records
        if job.HasField("limit"):
            assert len(records) >= min(job.limit, len(right)) and not Counter(records) - Counter(right)
            records, right = records[: job.limit], right[: job.limit]
        else:
            assert sorted(records) == sorted(right), "a record was lost or counted twice"
            counts = {str(stage): len(passed) for stage, passed in enumerate(expected.records)}
            assert dict(status.counters) == counts, "a loser's counters counted"
        assert records == right or not expected.is_ordered, "the order changed"

    def check_store(self):
        kept = {file.blob.path for s in self.finals.values() if not s.results_deleted for file in s.results}
        assert self.world.store.keys() == kept - self.destroyed.keys(), (
            "the store holds too much or too little"
        )


def _wins(scheduler):
    return {
        win.number for job in scheduler.jobs.values() for stage in job.stages for win in stage.wins.values()
    }
