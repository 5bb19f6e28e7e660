"""What must hold of the scheduler between any two events."""


def check_invariants(scheduler):
    leased = 0
    for worker in scheduler.roster.alive.values():
        leased += len(worker.attempts)
        assert worker.busy_slots == len({id(attempt.slot) for attempt in worker.attempts.values()})
    for job in scheduler.jobs.values():
        slots = set()
        assert job.active or job.awaits_publishing, "an unfinished job has nothing to do"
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
                for attempt in attempts:
                    assert scheduler.roster.alive[attempt.worker.id].attempts[attempt.number] is attempt
                    slots.add(id(attempt.slot))
                leased -= len(attempts)
            known = {*stage.wins, *stage.running, *stage.retries, *stage.doomed, *stage._queue}
            assert len(known) == stage.count, "a task has been forgotten"
        assert job.slots == len(slots)
    assert leased == 0, "a worker holds an attempt of no running task"
