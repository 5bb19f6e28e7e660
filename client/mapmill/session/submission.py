"""Complete a planned job, bring its files to the cluster, and hand it to the master."""

import os
import sys
import time
from importlib import import_module
from typing import TypeVar

from mapmill.options import current_name, current_options, current_record_limit
from mapmill.session.interrupts import uninterrupted
from mapmill.session.jobs import JobHandle, cancel_for_interrupt, set_latest_job
from mapmill.session.link import Link
from mapmill.session.session import Session
from mapmill_common.errors import UsageError
from mapmill_common.layout import OWN_VERSION
from mapmill_common.limits import SMALL_FILE_BYTES
from mapmill_common.proto import job_pb2 as pb
from mapmill_common.proto.master_pb2 import JobStatus
from mapmill_common.store.locations import SHARED, is_plain

J = TypeVar("J", bound=JobHandle)

_RESULT_READER = "mapmill_common.blocks.files"


def submit(cluster: Session, planned: pb.Job, handle: type[J]) -> J:
    """Start a job, with the options that now apply."""
    link = cluster.link
    job = pb.Job(options=current_options())
    job.MergeFrom(planned)  # options that the planner has set take precedence
    job.id = job.id or f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{os.urandom(5).hex()}"
    job.name = job.name or current_name()
    job.awaited = job.leased
    for stage in job.stages:
        if stage.files.files and not stage.files.format.max_record_size:
            stage.files.format.max_record_size = current_record_limit()
    with link.translating_errors():
        download = _check_destination(cluster, job) if job.HasField("destination") else None
        if not cluster.shares_disk:
            _upload_inputs(link, job)
        link.connection.cluster_id  # noqa: B018 (reading it connects to the master)
    # The handle is made before the master answers, so that Ctrl-C always has a job to cancel.
    started = handle(cluster, JobStatus(id=job.id, name=job.name), job.leased, download)
    try:
        started._update_status(link.call(link.master.SubmitJob, job, timeout=None))
        set_latest_job(started)
        link.claims.submitted(job.id)
        writes = planned.HasField("destination") or any(stage.HasField("to_sink") for stage in job.stages)
        if writes and not cluster.launcher.outlives_client:
            cluster.finish_before_closing(started)
        _load_reader(job)
        return started
    except KeyboardInterrupt:
        raise cancel_for_interrupt(set_latest_job(started), in_flight=job) from None


def _load_reader(job: pb.Job) -> None:
    """Load pyarrow here, where Ctrl-C cancels the job, and not between the submission and the wait."""
    stores = any(job.stages[number].HasField("to_store") for number in job.result_stages)
    if job.leased and stores and _RESULT_READER not in sys.modules:
        with uninterrupted():  # A native library that is cut off half loaded cannot be loaded again.
            import_module(_RESULT_READER)


def _check_destination(cluster: Session, job: pb.Job) -> pb.Destination | None:
    """Check the destination before any work, and take it out of the job if only the client sees it."""
    folder, overwrite = job.destination.folder, job.destination.overwrite
    ours = is_plain(folder) and not cluster.shares_disk
    if ours and not job.leased:
        raise UsageError(
            f"wait=False cannot write to {folder}, because the cluster does not see this machine's files: "
            "write to a shared:// or s3:// folder, or wait"
        )
    store, path = cluster.stores.resolve(folder)
    store.check_destination(path, overwrite)
    if not ours:
        return None
    job.ClearField("destination")
    return pb.Destination(folder=folder, overwrite=overwrite)


def _upload_inputs(link: Link, job: pb.Job) -> None:
    files = [file for stage in job.stages for file in stage.files.files if is_plain(file.location)]
    sizes = {file.location: file.size for file in files}
    large = [path for path, size in sizes.items() if size > SMALL_FILE_BYTES]
    whole = dict(zip(large, link.uploads.put_files(large), strict=True))
    packed = link.packs.put({path: size for path, size in sizes.items() if path not in whole})
    for file in files:
        path = file.location
        file.name = file.name or os.fsencode(path)
        if path in whole:
            upload, file.size = whole[path]
            file.version = ""
        else:
            upload, file.offset, file.size = packed[path]
            file.version = OWN_VERSION
        file.location = SHARED + upload
