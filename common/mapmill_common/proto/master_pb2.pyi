from mapmill_common.proto import job_pb2 as _job_pb2
from mapmill_common.proto import task_pb2 as _task_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class DescribeRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ClusterInfo(_message.Message):
    __slots__ = ("cluster_id", "version")
    CLUSTER_ID_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    cluster_id: str
    version: str
    def __init__(self, cluster_id: _Optional[str] = ..., version: _Optional[str] = ...) -> None: ...

class JobRef(_message.Message):
    __slots__ = ("job_id",)
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    job_id: str
    def __init__(self, job_id: _Optional[str] = ...) -> None: ...

class WatchJobRequest(_message.Message):
    __slots__ = ("job_id", "log_position", "once", "early_results")
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    LOG_POSITION_FIELD_NUMBER: _ClassVar[int]
    ONCE_FIELD_NUMBER: _ClassVar[int]
    EARLY_RESULTS_FIELD_NUMBER: _ClassVar[int]
    job_id: str
    log_position: int
    once: bool
    early_results: bool
    def __init__(self, job_id: _Optional[str] = ..., log_position: _Optional[int] = ..., once: bool = ..., early_results: bool = ...) -> None: ...

class JobUpdate(_message.Message):
    __slots__ = ("status", "logs", "log_position", "early_results")
    STATUS_FIELD_NUMBER: _ClassVar[int]
    LOGS_FIELD_NUMBER: _ClassVar[int]
    LOG_POSITION_FIELD_NUMBER: _ClassVar[int]
    EARLY_RESULTS_FIELD_NUMBER: _ClassVar[int]
    status: JobStatus
    logs: _containers.RepeatedCompositeFieldContainer[_task_pb2.LogChunk]
    log_position: int
    early_results: _containers.RepeatedCompositeFieldContainer[_job_pb2.StoredFile]
    def __init__(self, status: _Optional[_Union[JobStatus, _Mapping]] = ..., logs: _Optional[_Iterable[_Union[_task_pb2.LogChunk, _Mapping]]] = ..., log_position: _Optional[int] = ..., early_results: _Optional[_Iterable[_Union[_job_pb2.StoredFile, _Mapping]]] = ...) -> None: ...

class JobStatus(_message.Message):
    __slots__ = ("id", "name", "state", "stages", "error", "waiting_for", "counters", "skipped", "warnings", "results", "result_rows", "results_deleted", "submitted_at", "ended_at", "complete", "skipped_count")
    class State(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        QUEUED: _ClassVar[JobStatus.State]
        RUNNING: _ClassVar[JobStatus.State]
        SUCCEEDED: _ClassVar[JobStatus.State]
        FAILED: _ClassVar[JobStatus.State]
        CANCELLED: _ClassVar[JobStatus.State]
    QUEUED: JobStatus.State
    RUNNING: JobStatus.State
    SUCCEEDED: JobStatus.State
    FAILED: JobStatus.State
    CANCELLED: JobStatus.State
    class CountersEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    ID_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    STAGES_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    WAITING_FOR_FIELD_NUMBER: _ClassVar[int]
    COUNTERS_FIELD_NUMBER: _ClassVar[int]
    SKIPPED_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    RESULT_ROWS_FIELD_NUMBER: _ClassVar[int]
    RESULTS_DELETED_FIELD_NUMBER: _ClassVar[int]
    SUBMITTED_AT_FIELD_NUMBER: _ClassVar[int]
    ENDED_AT_FIELD_NUMBER: _ClassVar[int]
    COMPLETE_FIELD_NUMBER: _ClassVar[int]
    SKIPPED_COUNT_FIELD_NUMBER: _ClassVar[int]
    id: str
    name: str
    state: JobStatus.State
    stages: _containers.RepeatedCompositeFieldContainer[StageStatus]
    error: str
    waiting_for: str
    counters: _containers.ScalarMap[str, int]
    skipped: _containers.RepeatedCompositeFieldContainer[_task_pb2.SkippedRecord]
    warnings: _containers.RepeatedScalarFieldContainer[str]
    results: _containers.RepeatedCompositeFieldContainer[_job_pb2.StoredFile]
    result_rows: int
    results_deleted: bool
    submitted_at: float
    ended_at: float
    complete: bool
    skipped_count: int
    def __init__(self, id: _Optional[str] = ..., name: _Optional[str] = ..., state: _Optional[_Union[JobStatus.State, str]] = ..., stages: _Optional[_Iterable[_Union[StageStatus, _Mapping]]] = ..., error: _Optional[str] = ..., waiting_for: _Optional[str] = ..., counters: _Optional[_Mapping[str, int]] = ..., skipped: _Optional[_Iterable[_Union[_task_pb2.SkippedRecord, _Mapping]]] = ..., warnings: _Optional[_Iterable[str]] = ..., results: _Optional[_Iterable[_Union[_job_pb2.StoredFile, _Mapping]]] = ..., result_rows: _Optional[int] = ..., results_deleted: bool = ..., submitted_at: _Optional[float] = ..., ended_at: _Optional[float] = ..., complete: bool = ..., skipped_count: _Optional[int] = ...) -> None: ...

class StageStatus(_message.Message):
    __slots__ = ("description", "tasks", "done", "running", "failed_attempts", "stats", "records_written", "bytes_written", "task_seconds", "slowest_task_seconds", "attempts", "lost_attempts")
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    TASKS_FIELD_NUMBER: _ClassVar[int]
    DONE_FIELD_NUMBER: _ClassVar[int]
    RUNNING_FIELD_NUMBER: _ClassVar[int]
    FAILED_ATTEMPTS_FIELD_NUMBER: _ClassVar[int]
    STATS_FIELD_NUMBER: _ClassVar[int]
    RECORDS_WRITTEN_FIELD_NUMBER: _ClassVar[int]
    BYTES_WRITTEN_FIELD_NUMBER: _ClassVar[int]
    TASK_SECONDS_FIELD_NUMBER: _ClassVar[int]
    SLOWEST_TASK_SECONDS_FIELD_NUMBER: _ClassVar[int]
    ATTEMPTS_FIELD_NUMBER: _ClassVar[int]
    LOST_ATTEMPTS_FIELD_NUMBER: _ClassVar[int]
    description: str
    tasks: int
    done: int
    running: int
    failed_attempts: int
    stats: _task_pb2.TaskStats
    records_written: int
    bytes_written: int
    task_seconds: float
    slowest_task_seconds: float
    attempts: int
    lost_attempts: int
    def __init__(self, description: _Optional[str] = ..., tasks: _Optional[int] = ..., done: _Optional[int] = ..., running: _Optional[int] = ..., failed_attempts: _Optional[int] = ..., stats: _Optional[_Union[_task_pb2.TaskStats, _Mapping]] = ..., records_written: _Optional[int] = ..., bytes_written: _Optional[int] = ..., task_seconds: _Optional[float] = ..., slowest_task_seconds: _Optional[float] = ..., attempts: _Optional[int] = ..., lost_attempts: _Optional[int] = ...) -> None: ...

class ListJobsRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class JobList(_message.Message):
    __slots__ = ("jobs",)
    JOBS_FIELD_NUMBER: _ClassVar[int]
    jobs: _containers.RepeatedCompositeFieldContainer[JobStatus]
    def __init__(self, jobs: _Optional[_Iterable[_Union[JobStatus, _Mapping]]] = ...) -> None: ...

class KeepJobsRequest(_message.Message):
    __slots__ = ("keep", "release")
    KEEP_FIELD_NUMBER: _ClassVar[int]
    RELEASE_FIELD_NUMBER: _ClassVar[int]
    keep: _containers.RepeatedScalarFieldContainer[str]
    release: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, keep: _Optional[_Iterable[str]] = ..., release: _Optional[_Iterable[str]] = ...) -> None: ...

class KeepJobsResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListWorkersRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class WorkerList(_message.Message):
    __slots__ = ("workers",)
    WORKERS_FIELD_NUMBER: _ClassVar[int]
    workers: _containers.RepeatedCompositeFieldContainer[WorkerStatus]
    def __init__(self, workers: _Optional[_Iterable[_Union[WorkerStatus, _Mapping]]] = ...) -> None: ...

class WorkerStatus(_message.Message):
    __slots__ = ("info", "load", "busy_slots", "heartbeat_age_seconds", "tasks_done", "tasks_failed", "resting")
    INFO_FIELD_NUMBER: _ClassVar[int]
    LOAD_FIELD_NUMBER: _ClassVar[int]
    BUSY_SLOTS_FIELD_NUMBER: _ClassVar[int]
    HEARTBEAT_AGE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    TASKS_DONE_FIELD_NUMBER: _ClassVar[int]
    TASKS_FAILED_FIELD_NUMBER: _ClassVar[int]
    RESTING_FIELD_NUMBER: _ClassVar[int]
    info: WorkerInfo
    load: WorkerLoad
    busy_slots: int
    heartbeat_age_seconds: float
    tasks_done: int
    tasks_failed: int
    resting: bool
    def __init__(self, info: _Optional[_Union[WorkerInfo, _Mapping]] = ..., load: _Optional[_Union[WorkerLoad, _Mapping]] = ..., busy_slots: _Optional[int] = ..., heartbeat_age_seconds: _Optional[float] = ..., tasks_done: _Optional[int] = ..., tasks_failed: _Optional[int] = ..., resting: bool = ...) -> None: ...

class WorkerInfo(_message.Message):
    __slots__ = ("id", "name", "slots", "memory_bytes", "python_version")
    ID_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    SLOTS_FIELD_NUMBER: _ClassVar[int]
    MEMORY_BYTES_FIELD_NUMBER: _ClassVar[int]
    PYTHON_VERSION_FIELD_NUMBER: _ClassVar[int]
    id: str
    name: str
    slots: int
    memory_bytes: int
    python_version: str
    def __init__(self, id: _Optional[str] = ..., name: _Optional[str] = ..., slots: _Optional[int] = ..., memory_bytes: _Optional[int] = ..., python_version: _Optional[str] = ...) -> None: ...

class WorkerLoad(_message.Message):
    __slots__ = ("cpu_cores", "resident_bytes")
    CPU_CORES_FIELD_NUMBER: _ClassVar[int]
    RESIDENT_BYTES_FIELD_NUMBER: _ClassVar[int]
    cpu_cores: float
    resident_bytes: int
    def __init__(self, cpu_cores: _Optional[float] = ..., resident_bytes: _Optional[int] = ...) -> None: ...

class HeartbeatRequest(_message.Message):
    __slots__ = ("info", "load", "attempts", "cached", "evicted")
    INFO_FIELD_NUMBER: _ClassVar[int]
    LOAD_FIELD_NUMBER: _ClassVar[int]
    ATTEMPTS_FIELD_NUMBER: _ClassVar[int]
    CACHED_FIELD_NUMBER: _ClassVar[int]
    EVICTED_FIELD_NUMBER: _ClassVar[int]
    info: WorkerInfo
    load: WorkerLoad
    attempts: _containers.RepeatedCompositeFieldContainer[_task_pb2.AttemptId]
    cached: _containers.RepeatedScalarFieldContainer[str]
    evicted: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, info: _Optional[_Union[WorkerInfo, _Mapping]] = ..., load: _Optional[_Union[WorkerLoad, _Mapping]] = ..., attempts: _Optional[_Iterable[_Union[_task_pb2.AttemptId, _Mapping]]] = ..., cached: _Optional[_Iterable[str]] = ..., evicted: _Optional[_Iterable[str]] = ...) -> None: ...

class HeartbeatResponse(_message.Message):
    __slots__ = ("stop",)
    STOP_FIELD_NUMBER: _ClassVar[int]
    stop: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, stop: _Optional[_Iterable[int]] = ...) -> None: ...

class PullTaskRequest(_message.Message):
    __slots__ = ("worker_id",)
    WORKER_ID_FIELD_NUMBER: _ClassVar[int]
    worker_id: str
    def __init__(self, worker_id: _Optional[str] = ...) -> None: ...

class ReportTaskRequest(_message.Message):
    __slots__ = ("worker_id", "reports", "logs", "pull", "cached", "leaving")
    WORKER_ID_FIELD_NUMBER: _ClassVar[int]
    REPORTS_FIELD_NUMBER: _ClassVar[int]
    LOGS_FIELD_NUMBER: _ClassVar[int]
    PULL_FIELD_NUMBER: _ClassVar[int]
    CACHED_FIELD_NUMBER: _ClassVar[int]
    LEAVING_FIELD_NUMBER: _ClassVar[int]
    worker_id: str
    reports: _containers.RepeatedCompositeFieldContainer[_task_pb2.Report]
    logs: _containers.RepeatedCompositeFieldContainer[_task_pb2.LogChunk]
    pull: bool
    cached: _containers.RepeatedScalarFieldContainer[str]
    leaving: bool
    def __init__(self, worker_id: _Optional[str] = ..., reports: _Optional[_Iterable[_Union[_task_pb2.Report, _Mapping]]] = ..., logs: _Optional[_Iterable[_Union[_task_pb2.LogChunk, _Mapping]]] = ..., pull: bool = ..., cached: _Optional[_Iterable[str]] = ..., leaving: bool = ...) -> None: ...
