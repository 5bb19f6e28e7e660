from mapmill_common.proto import job_pb2 as _job_pb2
from mapmill_common.proto import master_pb2 as _master_pb2
from mapmill_common.proto import task_pb2 as _task_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class JobEntry(_message.Message):
    __slots__ = ("unfinished", "ended")
    UNFINISHED_FIELD_NUMBER: _ClassVar[int]
    ENDED_FIELD_NUMBER: _ClassVar[int]
    unfinished: UnfinishedJob
    ended: EndedJob
    def __init__(self, unfinished: _Optional[_Union[UnfinishedJob, _Mapping]] = ..., ended: _Optional[_Union[EndedJob, _Mapping]] = ...) -> None: ...

class UnfinishedJob(_message.Message):
    __slots__ = ("job", "submitted_at", "publishing", "outdated_splits")
    JOB_FIELD_NUMBER: _ClassVar[int]
    SUBMITTED_AT_FIELD_NUMBER: _ClassVar[int]
    PUBLISHING_FIELD_NUMBER: _ClassVar[int]
    OUTDATED_SPLITS_FIELD_NUMBER: _ClassVar[int]
    job: _job_pb2.Job
    submitted_at: float
    publishing: bool
    outdated_splits: bool
    def __init__(self, job: _Optional[_Union[_job_pb2.Job, _Mapping]] = ..., submitted_at: _Optional[float] = ..., publishing: bool = ..., outdated_splits: bool = ...) -> None: ...

class EndedJob(_message.Message):
    __slots__ = ("status", "leased", "keep_until")
    STATUS_FIELD_NUMBER: _ClassVar[int]
    LEASED_FIELD_NUMBER: _ClassVar[int]
    KEEP_UNTIL_FIELD_NUMBER: _ClassVar[int]
    status: _master_pb2.JobStatus
    leased: bool
    keep_until: float
    def __init__(self, status: _Optional[_Union[_master_pb2.JobStatus, _Mapping]] = ..., leased: bool = ..., keep_until: _Optional[float] = ...) -> None: ...

class StageEntry(_message.Message):
    __slots__ = ("generation", "bucket_bytes", "bucket_ends", "lost_outputs", "losses", "attempts", "failed_attempts", "lost_attempts")
    class LostOutputsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: int
        value: int
        def __init__(self, key: _Optional[int] = ..., value: _Optional[int] = ...) -> None: ...
    class LossesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: int
        value: int
        def __init__(self, key: _Optional[int] = ..., value: _Optional[int] = ...) -> None: ...
    GENERATION_FIELD_NUMBER: _ClassVar[int]
    BUCKET_BYTES_FIELD_NUMBER: _ClassVar[int]
    BUCKET_ENDS_FIELD_NUMBER: _ClassVar[int]
    LOST_OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    LOSSES_FIELD_NUMBER: _ClassVar[int]
    ATTEMPTS_FIELD_NUMBER: _ClassVar[int]
    FAILED_ATTEMPTS_FIELD_NUMBER: _ClassVar[int]
    LOST_ATTEMPTS_FIELD_NUMBER: _ClassVar[int]
    generation: int
    bucket_bytes: _containers.RepeatedScalarFieldContainer[int]
    bucket_ends: _containers.RepeatedScalarFieldContainer[int]
    lost_outputs: _containers.ScalarMap[int, int]
    losses: _containers.ScalarMap[int, int]
    attempts: int
    failed_attempts: int
    lost_attempts: int
    def __init__(self, generation: _Optional[int] = ..., bucket_bytes: _Optional[_Iterable[int]] = ..., bucket_ends: _Optional[_Iterable[int]] = ..., lost_outputs: _Optional[_Mapping[int, int]] = ..., losses: _Optional[_Mapping[int, int]] = ..., attempts: _Optional[int] = ..., failed_attempts: _Optional[int] = ..., lost_attempts: _Optional[int] = ...) -> None: ...

class WinEntry(_message.Message):
    __slots__ = ("number", "seconds", "output", "path")
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    SECONDS_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    number: int
    seconds: float
    output: _task_pb2.Output
    path: str
    def __init__(self, number: _Optional[int] = ..., seconds: _Optional[float] = ..., output: _Optional[_Union[_task_pb2.Output, _Mapping]] = ..., path: _Optional[str] = ...) -> None: ...

class UploadEntry(_message.Message):
    __slots__ = ("keep_until",)
    KEEP_UNTIL_FIELD_NUMBER: _ClassVar[int]
    keep_until: float
    def __init__(self, keep_until: _Optional[float] = ...) -> None: ...
