"""Pin a job's input files and check its destination. This waits for stores, so it runs in a thread."""

from mapmill_common.errors import MapmillError
from mapmill_common.proto.job_pb2 import InputFile, Job
from mapmill_common.store.locations import Stores
from mapmill_master.refusals import Refusal


def needs_stores(job: Job) -> bool:
    return job.HasField("destination") or bool(_unpinned(job))


def pin(job: Job, stores: Stores) -> None:
    """Fix the size and version of each input file that has none, and check the destination."""
    try:
        for file in _unpinned(job):
            store, path = stores.resolve(file.location)
            info = store.stat(path)
            if info is None or info.is_folder:
                problem = "is a folder; name its files" if info else "does not exist"
                raise Refusal(f"{file.location} {problem}")
            file.size, file.version = info.size, info.version
        if job.HasField("destination"):
            store, path = stores.resolve(job.destination.folder)
            store.check_destination(path, job.destination.overwrite)
    except (MapmillError, OSError, ValueError) as error:
        raise Refusal(str(error)) from error


def _unpinned(job: Job) -> list[InputFile]:
    return [file for stage in job.stages for file in stage.files.files if not file.version]
