from mapmill_common.proto import job_pb2 as _job_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class BlockIndex(_message.Message):
    __slots__ = ("byte_ends", "row_ends", "checksums", "runs", "classes", "origins", "origin_files")
    class ClassesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: bytes
        def __init__(self, key: _Optional[str] = ..., value: _Optional[bytes] = ...) -> None: ...
    BYTE_ENDS_FIELD_NUMBER: _ClassVar[int]
    ROW_ENDS_FIELD_NUMBER: _ClassVar[int]
    CHECKSUMS_FIELD_NUMBER: _ClassVar[int]
    RUNS_FIELD_NUMBER: _ClassVar[int]
    CLASSES_FIELD_NUMBER: _ClassVar[int]
    ORIGINS_FIELD_NUMBER: _ClassVar[int]
    ORIGIN_FILES_FIELD_NUMBER: _ClassVar[int]
    byte_ends: _containers.RepeatedScalarFieldContainer[int]
    row_ends: _containers.RepeatedScalarFieldContainer[int]
    checksums: _containers.RepeatedScalarFieldContainer[int]
    runs: _containers.RepeatedCompositeFieldContainer[Run]
    classes: _containers.ScalarMap[str, bytes]
    origins: _containers.RepeatedCompositeFieldContainer[Origin]
    origin_files: _job_pb2.FileInput
    def __init__(self, byte_ends: _Optional[_Iterable[int]] = ..., row_ends: _Optional[_Iterable[int]] = ..., checksums: _Optional[_Iterable[int]] = ..., runs: _Optional[_Iterable[_Union[Run, _Mapping]]] = ..., classes: _Optional[_Mapping[str, bytes]] = ..., origins: _Optional[_Iterable[_Union[Origin, _Mapping]]] = ..., origin_files: _Optional[_Union[_job_pb2.FileInput, _Mapping]] = ...) -> None: ...

class Run(_message.Message):
    __slots__ = ("first_row", "rows", "buckets", "bucket_ends", "samples", "sample_rows", "bytes")
    FIRST_ROW_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    BUCKETS_FIELD_NUMBER: _ClassVar[int]
    BUCKET_ENDS_FIELD_NUMBER: _ClassVar[int]
    SAMPLES_FIELD_NUMBER: _ClassVar[int]
    SAMPLE_ROWS_FIELD_NUMBER: _ClassVar[int]
    BYTES_FIELD_NUMBER: _ClassVar[int]
    first_row: int
    rows: int
    buckets: bytes
    bucket_ends: bytes
    samples: _containers.RepeatedScalarFieldContainer[bytes]
    sample_rows: _containers.RepeatedScalarFieldContainer[int]
    bytes: int
    def __init__(self, first_row: _Optional[int] = ..., rows: _Optional[int] = ..., buckets: _Optional[bytes] = ..., bucket_ends: _Optional[bytes] = ..., samples: _Optional[_Iterable[bytes]] = ..., sample_rows: _Optional[_Iterable[int]] = ..., bytes: _Optional[int] = ...) -> None: ...

class Origin(_message.Message):
    __slots__ = ("row", "file", "start", "record")
    ROW_FIELD_NUMBER: _ClassVar[int]
    FILE_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    RECORD_FIELD_NUMBER: _ClassVar[int]
    row: int
    file: int
    start: int
    record: int
    def __init__(self, row: _Optional[int] = ..., file: _Optional[int] = ..., start: _Optional[int] = ..., record: _Optional[int] = ...) -> None: ...
