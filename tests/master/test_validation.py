import pytest

from mapmill_common import limits
from mapmill_common.proto import job_pb2 as pb
from mapmill_master.admission.validation import validate
from mapmill_master.refusals import PastLimit, Refusal
from tests.master.jobs import map_job, map_reduce_job, reducer, source, write_job
from tests.master.rig import Rig

SUM = pb.Function(builtin="sum")


def job_of(*stages, **fields):
    return pb.Job(id="job", stages=stages, **fields)


def with_step(**step):
    return job_of(pb.Stage(stored={}, steps=[step], to_store={}))


def reading(location, **file_format):
    return job_of(pb.Stage(files={"files": [{"location": location}], "format": file_format}, to_store={}))


MALFORMED = {
    "1 to 64": map_job(id="../up"),
    "at least one stage": job_of(),
    "no input": job_of(pb.Stage(to_store={})),
    "only stages before it": job_of(reducer(0)),
    "writes no shuffle": job_of(source(1), reducer(0)),
    "differ in their partitions": job_of(
        source(1, to_shuffle={"partitions": 2}), source(1, to_shuffle={}), reducer(0, 1)
    ),
    "cannot be a job's result": job_of(source(1, to_shuffle={})),
    "result stage 3 does not exist": map_job(result_stages=[3]),
    "must be a result": job_of(source(1, to_sink={}), source(1)),
    "is not a built-in": job_of(source(1, to_shuffle={}), reducer(0, function={"builtin": "median"})),
    "cannot be a built-in": with_step(map=SUM),
    "package.module:name": with_step(filter={"import_path": "name"}),
    "python_version": with_step(map={"pickle": {"data": b"x"}}),
    "only an embedded cluster": reading("/etc/hostname"),
    "not a location": write_job("/tmp/out"),
    "not an encoding": reading("shared://a", encoding="klingon"),
    "a suffix looks like": job_of(source(1, to_parts={"suffix": "/../x"})),
    "needs result stages that write parts": map_job(destination={"folder": "shared://out"}),
    "task_timeout": map_job(options={"task_timeout_seconds": float("nan")}),
    "nothing else may": job_of(
        source(1, to_shuffle={}), reducer(0, function=SUM), reducer(0), result_stages=[1, 2]
    ),
}


@pytest.mark.parametrize("problem", MALFORMED)
def test_a_malformed_job_is_refused_with_its_problem(problem):
    with pytest.raises(Refusal, match=problem):
        validate(MALFORMED[problem], embedded=False)


def test_a_built_in_reducer_gets_its_combiner_on_every_input():
    job = job_of(source(1, to_shuffle={}), source(1, to_shuffle={}), reducer(0, 1, function=SUM))
    validate(job, embedded=False)
    assert [stage.to_shuffle.combine.builtin for stage in job.stages[:2]] == ["sum", "sum"]


def test_a_job_past_a_limit_is_refused_and_leaves_no_trace():
    rig = Rig()
    huge_file = {"files": [{"location": "shared://a", "size": 1 << 40, "version": "v"}]}
    for job in (
        map_job(limits.MAX_TASKS + 1),
        map_reduce_job(partitions=limits.MAX_PARTITIONS + 1),
        job_of(*[pb.Stage()] * (limits.MAX_STAGES + 1)),
        job_of(pb.Stage(files=huge_file, to_store={}), options={"split_size": 1}),
    ):
        with pytest.raises(PastLimit, match="past the limit"):
            rig.submit(job)
    assert not rig.scheduler.knows("job") and not list(rig.journal.entries())


def test_the_queue_of_jobs_has_a_limit(monkeypatch):
    monkeypatch.setattr("mapmill_master.scheduler.policy.lifecycle.MAX_UNFINISHED_JOBS", 1)
    rig = Rig()
    rig.submit(map_job())
    rig.submit(map_job())  # a repeat is no new job
    with pytest.raises(PastLimit, match="unfinished jobs"):
        rig.submit(map_job(id="second"))
