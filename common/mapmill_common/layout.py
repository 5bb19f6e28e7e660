"""Where a cluster keeps its own files in the store."""

import re

from mapmill_common.proto.task_pb2 import AttemptId

OWN_FOLDER = ".mapmill"
OWN_VERSION = "immutable"
UPLOAD_RENEWAL_SECONDS = 600
"""When a client asks for an upload that is older than this, the master renews its modification time."""
_OWN_PREFIX = f"{OWN_FOLDER}/"
_OUTPUT_NAME = re.compile(r"(\d+)-(\d+)-(\d+)")


def job_folder(cluster_id: str, job_id: str) -> str:
    return f"{OWN_FOLDER}/{cluster_id}/jobs/{job_id}"


def upload_path(cluster_id: str, digest: str) -> str:
    return f"{OWN_FOLDER}/{cluster_id}/uploads/{digest}"


def version_at(path: str, version: str) -> str:
    """Our own files never change, so touching an upload or sending it again must not look like a change."""
    return OWN_VERSION if path.startswith(_OWN_PREFIX) else version


def output_path(folder: str, stage: int, task: int, attempt: int) -> str:
    return f"{folder}/{stage}-{task}-{attempt}"


def is_attempt_output(path: str) -> bool:
    return path.startswith(_OWN_PREFIX) and path.split("/")[2:3] == ["jobs"]


def writer_of(folder: str, path: str) -> AttemptId | None:
    """The stage, task and attempt number behind an `output_path` in this job's folder."""
    match = _OUTPUT_NAME.fullmatch(path.removeprefix(f"{folder}/"))
    return AttemptId(stage=int(match[1]), task=int(match[2]), number=int(match[3])) if match else None
