from mapmill_common.proto import job_pb2 as _job_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Assignment(_message.Message):
    __slots__ = ("plan", "tasks", "other_jobs")
    PLAN_FIELD_NUMBER: _ClassVar[int]
    TASKS_FIELD_NUMBER: _ClassVar[int]
    OTHER_JOBS_FIELD_NUMBER: _ClassVar[int]
    plan: StagePlan
    tasks: _containers.RepeatedCompositeFieldContainer[Task]
    other_jobs: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, plan: _Optional[_Union[StagePlan, _Mapping]] = ..., tasks: _Optional[_Iterable[_Union[Task, _Mapping]]] = ..., other_jobs: _Optional[_Iterable[str]] = ...) -> None: ...

class StagePlan(_message.Message):
    __slots__ = ("job_id", "stage_index", "stage", "options", "code", "folder", "summaries", "task_count")
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    STAGE_INDEX_FIELD_NUMBER: _ClassVar[int]
    STAGE_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    CODE_FIELD_NUMBER: _ClassVar[int]
    FOLDER_FIELD_NUMBER: _ClassVar[int]
    SUMMARIES_FIELD_NUMBER: _ClassVar[int]
    TASK_COUNT_FIELD_NUMBER: _ClassVar[int]
    job_id: str
    stage_index: int
    stage: _job_pb2.Stage
    options: _job_pb2.Options
    code: _job_pb2.Code
    folder: str
    summaries: _containers.RepeatedScalarFieldContainer[bytes]
    task_count: int
    def __init__(self, job_id: _Optional[str] = ..., stage_index: _Optional[int] = ..., stage: _Optional[_Union[_job_pb2.Stage, _Mapping]] = ..., options: _Optional[_Union[_job_pb2.Options, _Mapping]] = ..., code: _Optional[_Union[_job_pb2.Code, _Mapping]] = ..., folder: _Optional[str] = ..., summaries: _Optional[_Iterable[bytes]] = ..., task_count: _Optional[int] = ...) -> None: ...

class AttemptId(_message.Message):
    __slots__ = ("job_id", "stage", "task", "number", "generation")
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    STAGE_FIELD_NUMBER: _ClassVar[int]
    TASK_FIELD_NUMBER: _ClassVar[int]
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    GENERATION_FIELD_NUMBER: _ClassVar[int]
    job_id: str
    stage: int
    task: int
    number: int
    generation: int
    def __init__(self, job_id: _Optional[str] = ..., stage: _Optional[int] = ..., task: _Optional[int] = ..., number: _Optional[int] = ..., generation: _Optional[int] = ...) -> None: ...

class Task(_message.Message):
    __slots__ = ("attempt", "files", "rows", "partition", "limit")
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    FILES_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    PARTITION_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    attempt: AttemptId
    files: FileSplit
    rows: RowSplit
    partition: Partition
    limit: int
    def __init__(self, attempt: _Optional[_Union[AttemptId, _Mapping]] = ..., files: _Optional[_Union[FileSplit, _Mapping]] = ..., rows: _Optional[_Union[RowSplit, _Mapping]] = ..., partition: _Optional[_Union[Partition, _Mapping]] = ..., limit: _Optional[int] = ...) -> None: ...

class FileSplit(_message.Message):
    __slots__ = ("ranges",)
    RANGES_FIELD_NUMBER: _ClassVar[int]
    ranges: _containers.RepeatedCompositeFieldContainer[FileRange]
    def __init__(self, ranges: _Optional[_Iterable[_Union[FileRange, _Mapping]]] = ...) -> None: ...

class FileRange(_message.Message):
    __slots__ = ("file", "start", "end")
    FILE_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    END_FIELD_NUMBER: _ClassVar[int]
    file: _job_pb2.InputFile
    start: int
    end: int
    def __init__(self, file: _Optional[_Union[_job_pb2.InputFile, _Mapping]] = ..., start: _Optional[int] = ..., end: _Optional[int] = ...) -> None: ...

class RowSplit(_message.Message):
    __slots__ = ("ranges", "first_position")
    RANGES_FIELD_NUMBER: _ClassVar[int]
    FIRST_POSITION_FIELD_NUMBER: _ClassVar[int]
    ranges: _containers.RepeatedCompositeFieldContainer[RowRange]
    first_position: int
    def __init__(self, ranges: _Optional[_Iterable[_Union[RowRange, _Mapping]]] = ..., first_position: _Optional[int] = ...) -> None: ...

class RowRange(_message.Message):
    __slots__ = ("blob", "start", "end")
    BLOB_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    END_FIELD_NUMBER: _ClassVar[int]
    blob: _job_pb2.Blob
    start: int
    end: int
    def __init__(self, blob: _Optional[_Union[_job_pb2.Blob, _Mapping]] = ..., start: _Optional[int] = ..., end: _Optional[int] = ...) -> None: ...

class Partition(_message.Message):
    __slots__ = ("inputs", "right_inputs", "first_bucket", "end_bucket")
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    RIGHT_INPUTS_FIELD_NUMBER: _ClassVar[int]
    FIRST_BUCKET_FIELD_NUMBER: _ClassVar[int]
    END_BUCKET_FIELD_NUMBER: _ClassVar[int]
    inputs: _containers.RepeatedCompositeFieldContainer[StageOutputs]
    right_inputs: _containers.RepeatedCompositeFieldContainer[StageOutputs]
    first_bucket: int
    end_bucket: int
    def __init__(self, inputs: _Optional[_Iterable[_Union[StageOutputs, _Mapping]]] = ..., right_inputs: _Optional[_Iterable[_Union[StageOutputs, _Mapping]]] = ..., first_bucket: _Optional[int] = ..., end_bucket: _Optional[int] = ...) -> None: ...

class StageOutputs(_message.Message):
    __slots__ = ("stage", "attempts")
    STAGE_FIELD_NUMBER: _ClassVar[int]
    ATTEMPTS_FIELD_NUMBER: _ClassVar[int]
    stage: int
    attempts: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, stage: _Optional[int] = ..., attempts: _Optional[_Iterable[int]] = ...) -> None: ...

class Report(_message.Message):
    __slots__ = ("attempt", "output", "failure", "handed_back", "seconds")
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    FAILURE_FIELD_NUMBER: _ClassVar[int]
    HANDED_BACK_FIELD_NUMBER: _ClassVar[int]
    SECONDS_FIELD_NUMBER: _ClassVar[int]
    attempt: AttemptId
    output: Output
    failure: Failure
    handed_back: bool
    seconds: float
    def __init__(self, attempt: _Optional[_Union[AttemptId, _Mapping]] = ..., output: _Optional[_Union[Output, _Mapping]] = ..., failure: _Optional[_Union[Failure, _Mapping]] = ..., handed_back: bool = ..., seconds: _Optional[float] = ...) -> None: ...

class Output(_message.Message):
    __slots__ = ("rows", "bytes", "buckets", "bucket_bytes", "summary", "counters", "skipped", "stats", "warnings", "pairs")
    class CountersEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    class WarningsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    ROWS_FIELD_NUMBER: _ClassVar[int]
    BYTES_FIELD_NUMBER: _ClassVar[int]
    BUCKETS_FIELD_NUMBER: _ClassVar[int]
    BUCKET_BYTES_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    COUNTERS_FIELD_NUMBER: _ClassVar[int]
    SKIPPED_FIELD_NUMBER: _ClassVar[int]
    STATS_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    PAIRS_FIELD_NUMBER: _ClassVar[int]
    rows: int
    bytes: int
    buckets: _containers.RepeatedScalarFieldContainer[int]
    bucket_bytes: _containers.RepeatedScalarFieldContainer[int]
    summary: bytes
    counters: _containers.ScalarMap[str, int]
    skipped: _containers.RepeatedCompositeFieldContainer[SkippedRecord]
    stats: TaskStats
    warnings: _containers.ScalarMap[str, int]
    pairs: int
    def __init__(self, rows: _Optional[int] = ..., bytes: _Optional[int] = ..., buckets: _Optional[_Iterable[int]] = ..., bucket_bytes: _Optional[_Iterable[int]] = ..., summary: _Optional[bytes] = ..., counters: _Optional[_Mapping[str, int]] = ..., skipped: _Optional[_Iterable[_Union[SkippedRecord, _Mapping]]] = ..., stats: _Optional[_Union[TaskStats, _Mapping]] = ..., warnings: _Optional[_Mapping[str, int]] = ..., pairs: _Optional[int] = ...) -> None: ...

class TaskStats(_message.Message):
    __slots__ = ("records_read", "bytes_read", "bytes_spilled", "function_seconds", "heaviest_key", "heaviest_key_rows", "reaches")
    RECORDS_READ_FIELD_NUMBER: _ClassVar[int]
    BYTES_READ_FIELD_NUMBER: _ClassVar[int]
    BYTES_SPILLED_FIELD_NUMBER: _ClassVar[int]
    FUNCTION_SECONDS_FIELD_NUMBER: _ClassVar[int]
    HEAVIEST_KEY_FIELD_NUMBER: _ClassVar[int]
    HEAVIEST_KEY_ROWS_FIELD_NUMBER: _ClassVar[int]
    REACHES_FIELD_NUMBER: _ClassVar[int]
    records_read: int
    bytes_read: int
    bytes_spilled: int
    function_seconds: float
    heaviest_key: str
    heaviest_key_rows: int
    reaches: _containers.RepeatedCompositeFieldContainer[Reach]
    def __init__(self, records_read: _Optional[int] = ..., bytes_read: _Optional[int] = ..., bytes_spilled: _Optional[int] = ..., function_seconds: _Optional[float] = ..., heaviest_key: _Optional[str] = ..., heaviest_key_rows: _Optional[int] = ..., reaches: _Optional[_Iterable[_Union[Reach, _Mapping]]] = ...) -> None: ...

class Reach(_message.Message):
    __slots__ = ("kept", "skipped")
    KEPT_FIELD_NUMBER: _ClassVar[int]
    SKIPPED_FIELD_NUMBER: _ClassVar[int]
    kept: int
    skipped: int
    def __init__(self, kept: _Optional[int] = ..., skipped: _Optional[int] = ...) -> None: ...

class SkippedRecord(_message.Message):
    __slots__ = ("path", "line", "record", "error")
    PATH_FIELD_NUMBER: _ClassVar[int]
    LINE_FIELD_NUMBER: _ClassVar[int]
    RECORD_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    path: str
    line: int
    record: str
    error: str
    def __init__(self, path: _Optional[str] = ..., line: _Optional[int] = ..., record: _Optional[str] = ..., error: _Optional[str] = ...) -> None: ...

class Failure(_message.Message):
    __slots__ = ("reason", "message", "lost_path")
    class Reason(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        EXCEPTION: _ClassVar[Failure.Reason]
        CRASH: _ClassVar[Failure.Reason]
        TIMEOUT: _ClassVar[Failure.Reason]
        FATAL: _ClassVar[Failure.Reason]
        LOST_INPUT: _ClassVar[Failure.Reason]
    EXCEPTION: Failure.Reason
    CRASH: Failure.Reason
    TIMEOUT: Failure.Reason
    FATAL: Failure.Reason
    LOST_INPUT: Failure.Reason
    REASON_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    LOST_PATH_FIELD_NUMBER: _ClassVar[int]
    reason: Failure.Reason
    message: str
    lost_path: str
    def __init__(self, reason: _Optional[_Union[Failure.Reason, str]] = ..., message: _Optional[str] = ..., lost_path: _Optional[str] = ...) -> None: ...

class LogChunk(_message.Message):
    __slots__ = ("job_id", "stderr", "text")
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    STDERR_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    job_id: str
    stderr: bool
    text: bytes
    def __init__(self, job_id: _Optional[str] = ..., stderr: bool = ..., text: _Optional[bytes] = ...) -> None: ...
