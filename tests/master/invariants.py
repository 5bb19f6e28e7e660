"""What must hold of the scheduler between any two events."""

from mapmill_master.scheduler.state.job_state import JobState


def check_invariants(scheduler):
    leased, running = 0, scheduler.attempts.running
    for worker in scheduler.workers.alive.values():
        leased += len(worker.attempts)
        assert worker.busy_slots == len({id(running[number].slot) for number in worker.attempts})
    assert leased == len(running)
    for job in scheduler.jobs.values():
        slots = set()
        assert job.active or job.state is not JobState.RUNNING, "an unfinished job has nothing to do"
        for stage in job.stages:
            is_planned = stage.splits is not None
            assert (stage.index in job.active) == (is_planned and len(stage.wins) < stage.count)
            if is_planned:
                assert all(source.is_finished for source in stage.inputs), "a stage runs on unfinished input"
            if stage.index not in job.active:
                assert not stage.running and not stage.retries
                continue
            for task, attempts in stage.running.items():
                assert task not in stage.wins and task not in stage.retries and 1 <= len(attempts) <= 2
                for attempt in map(running.get, attempts):
                    assert (attempt.job, attempt.stage, attempt.task) == (job, stage, task)
                    assert attempt.number in scheduler.workers.alive[attempt.worker.id].attempts
                    slots.add(id(attempt.slot))
                leased -= len(attempts)
            known = {*stage.wins, *stage.running, *stage.retries, *stage.failed_for_good, *stage._queue}
            assert len(known) == stage.count, "a task has been forgotten"
        assert job.slots == len(slots)
    assert leased == 0, "a worker holds an attempt of no running task"
