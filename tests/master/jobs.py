"""Small jobs and reports, as a client and a worker would make them."""

from mapmill_common.proto import job_pb2 as pb
from mapmill_common.proto.formats_pb2 import PartFormat
from mapmill_common.proto.task_pb2 import Failure, Output, Report

FUNCTION = pb.Function(import_path="some.module:function")


def source(tasks, **output):
    """A stage of this many tasks over pairs that came with the job."""
    file = pb.StoredFile(blob=pb.Blob(data=b"pairs"), rows=tasks, bytes=100 * tasks)
    stored = pb.StoredInput(files=[file], splits=tasks)
    return pb.Stage(stored=stored, steps=[pb.Step(map=FUNCTION)], **(output or {"to_store": {}}))


def reducer(*stages, function=FUNCTION, **output):
    shuffle = pb.ShuffleInput(stages=stages, reduce=pb.Reduce(function=function))
    return pb.Stage(shuffle=shuffle, **(output or {"to_store": {}}))


def map_job(tasks=1, id="job", **fields):
    return pb.Job(id=id, stages=[source(tasks)], **fields)


def map_reduce_job(maps=2, partitions=2, id="job", **fields):
    return pb.Job(id=id, stages=[source(maps, to_shuffle={"partitions": partitions}), reducer(0)], **fields)


def write_job(folder, tasks=2, id="job", overwrite=False, **part_format):
    stage = source(tasks, to_parts=PartFormat(suffix=".txt", **part_format))
    return pb.Job(id=id, stages=[stage], destination=pb.Destination(folder=folder, overwrite=overwrite))


def done(task, seconds=1.0, rows=1, bytes=10, **fields):
    return Report(attempt=task.attempt, seconds=seconds, output=Output(rows=rows, bytes=bytes, **fields))


def failed(task, message="it broke", reason=Failure.EXCEPTION, lost_path=""):
    return Report(attempt=task.attempt, failure=Failure(reason=reason, message=message, lost_path=lost_path))


def missed(task, path):
    return failed(task, f"{path} is missing", Failure.LOST_INPUT, path)


def handed_back(task):
    return Report(attempt=task.attempt, handed_back=True)
