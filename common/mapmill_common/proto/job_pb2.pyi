from mapmill_common.proto import formats_pb2 as _formats_pb2
from mapmill_common.proto import streaming_pb2 as _streaming_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Job(_message.Message):
    __slots__ = ("id", "name", "stages", "result_stages", "options", "code", "destination", "limit", "leased", "awaited")
    ID_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    STAGES_FIELD_NUMBER: _ClassVar[int]
    RESULT_STAGES_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    CODE_FIELD_NUMBER: _ClassVar[int]
    DESTINATION_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    LEASED_FIELD_NUMBER: _ClassVar[int]
    AWAITED_FIELD_NUMBER: _ClassVar[int]
    id: str
    name: str
    stages: _containers.RepeatedCompositeFieldContainer[Stage]
    result_stages: _containers.RepeatedScalarFieldContainer[int]
    options: Options
    code: Code
    destination: Destination
    limit: int
    leased: bool
    awaited: bool
    def __init__(self, id: _Optional[str] = ..., name: _Optional[str] = ..., stages: _Optional[_Iterable[_Union[Stage, _Mapping]]] = ..., result_stages: _Optional[_Iterable[int]] = ..., options: _Optional[_Union[Options, _Mapping]] = ..., code: _Optional[_Union[Code, _Mapping]] = ..., destination: _Optional[_Union[Destination, _Mapping]] = ..., limit: _Optional[int] = ..., leased: bool = ..., awaited: bool = ...) -> None: ...

class Options(_message.Message):
    __slots__ = ("split_size", "max_attempts", "task_timeout_seconds", "skip_bad_records", "no_backups", "priority", "seed")
    SPLIT_SIZE_FIELD_NUMBER: _ClassVar[int]
    MAX_ATTEMPTS_FIELD_NUMBER: _ClassVar[int]
    TASK_TIMEOUT_SECONDS_FIELD_NUMBER: _ClassVar[int]
    SKIP_BAD_RECORDS_FIELD_NUMBER: _ClassVar[int]
    NO_BACKUPS_FIELD_NUMBER: _ClassVar[int]
    PRIORITY_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    split_size: int
    max_attempts: int
    task_timeout_seconds: float
    skip_bad_records: int
    no_backups: bool
    priority: int
    seed: int
    def __init__(self, split_size: _Optional[int] = ..., max_attempts: _Optional[int] = ..., task_timeout_seconds: _Optional[float] = ..., skip_bad_records: _Optional[int] = ..., no_backups: bool = ..., priority: _Optional[int] = ..., seed: _Optional[int] = ...) -> None: ...

class Code(_message.Message):
    __slots__ = ("python_version", "modules", "archive", "import_paths", "working_folder", "files", "settings")
    PYTHON_VERSION_FIELD_NUMBER: _ClassVar[int]
    MODULES_FIELD_NUMBER: _ClassVar[int]
    ARCHIVE_FIELD_NUMBER: _ClassVar[int]
    IMPORT_PATHS_FIELD_NUMBER: _ClassVar[int]
    WORKING_FOLDER_FIELD_NUMBER: _ClassVar[int]
    FILES_FIELD_NUMBER: _ClassVar[int]
    SETTINGS_FIELD_NUMBER: _ClassVar[int]
    python_version: str
    modules: _containers.RepeatedScalarFieldContainer[str]
    archive: Blob
    import_paths: _containers.RepeatedScalarFieldContainer[str]
    working_folder: str
    files: _containers.RepeatedCompositeFieldContainer[ShippedFile]
    settings: Blob
    def __init__(self, python_version: _Optional[str] = ..., modules: _Optional[_Iterable[str]] = ..., archive: _Optional[_Union[Blob, _Mapping]] = ..., import_paths: _Optional[_Iterable[str]] = ..., working_folder: _Optional[str] = ..., files: _Optional[_Iterable[_Union[ShippedFile, _Mapping]]] = ..., settings: _Optional[_Union[Blob, _Mapping]] = ...) -> None: ...

class ShippedFile(_message.Message):
    __slots__ = ("name", "blob", "packing")
    class Packing(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        NONE: _ClassVar[ShippedFile.Packing]
        ZIP: _ClassVar[ShippedFile.Packing]
        TAR: _ClassVar[ShippedFile.Packing]
    NONE: ShippedFile.Packing
    ZIP: ShippedFile.Packing
    TAR: ShippedFile.Packing
    NAME_FIELD_NUMBER: _ClassVar[int]
    BLOB_FIELD_NUMBER: _ClassVar[int]
    PACKING_FIELD_NUMBER: _ClassVar[int]
    name: str
    blob: Blob
    packing: ShippedFile.Packing
    def __init__(self, name: _Optional[str] = ..., blob: _Optional[_Union[Blob, _Mapping]] = ..., packing: _Optional[_Union[ShippedFile.Packing, str]] = ...) -> None: ...

class Destination(_message.Message):
    __slots__ = ("folder", "overwrite")
    FOLDER_FIELD_NUMBER: _ClassVar[int]
    OVERWRITE_FIELD_NUMBER: _ClassVar[int]
    folder: str
    overwrite: bool
    def __init__(self, folder: _Optional[str] = ..., overwrite: bool = ...) -> None: ...

class Blob(_message.Message):
    __slots__ = ("data", "path")
    DATA_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    data: bytes
    path: str
    def __init__(self, data: _Optional[bytes] = ..., path: _Optional[str] = ...) -> None: ...

class Stage(_message.Message):
    __slots__ = ("description", "files", "stored", "shuffle", "steps", "to_shuffle", "to_store", "to_parts", "to_sink", "to_nothing")
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    FILES_FIELD_NUMBER: _ClassVar[int]
    STORED_FIELD_NUMBER: _ClassVar[int]
    SHUFFLE_FIELD_NUMBER: _ClassVar[int]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    TO_SHUFFLE_FIELD_NUMBER: _ClassVar[int]
    TO_STORE_FIELD_NUMBER: _ClassVar[int]
    TO_PARTS_FIELD_NUMBER: _ClassVar[int]
    TO_SINK_FIELD_NUMBER: _ClassVar[int]
    TO_NOTHING_FIELD_NUMBER: _ClassVar[int]
    description: str
    files: FileInput
    stored: StoredInput
    shuffle: ShuffleInput
    steps: _containers.RepeatedCompositeFieldContainer[Step]
    to_shuffle: ShuffleOutput
    to_store: StoredOutput
    to_parts: _formats_pb2.PartFormat
    to_sink: _formats_pb2.SinkSpec
    to_nothing: Discard
    def __init__(self, description: _Optional[str] = ..., files: _Optional[_Union[FileInput, _Mapping]] = ..., stored: _Optional[_Union[StoredInput, _Mapping]] = ..., shuffle: _Optional[_Union[ShuffleInput, _Mapping]] = ..., steps: _Optional[_Iterable[_Union[Step, _Mapping]]] = ..., to_shuffle: _Optional[_Union[ShuffleOutput, _Mapping]] = ..., to_store: _Optional[_Union[StoredOutput, _Mapping]] = ..., to_parts: _Optional[_Union[_formats_pb2.PartFormat, _Mapping]] = ..., to_sink: _Optional[_Union[_formats_pb2.SinkSpec, _Mapping]] = ..., to_nothing: _Optional[_Union[Discard, _Mapping]] = ...) -> None: ...

class FileInput(_message.Message):
    __slots__ = ("files", "format")
    FILES_FIELD_NUMBER: _ClassVar[int]
    FORMAT_FIELD_NUMBER: _ClassVar[int]
    files: _containers.RepeatedCompositeFieldContainer[InputFile]
    format: _formats_pb2.FileFormat
    def __init__(self, files: _Optional[_Iterable[_Union[InputFile, _Mapping]]] = ..., format: _Optional[_Union[_formats_pb2.FileFormat, _Mapping]] = ...) -> None: ...

class InputFile(_message.Message):
    __slots__ = ("location", "name", "size", "version", "offset")
    LOCATION_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    location: str
    name: bytes
    size: int
    version: str
    offset: int
    def __init__(self, location: _Optional[str] = ..., name: _Optional[bytes] = ..., size: _Optional[int] = ..., version: _Optional[str] = ..., offset: _Optional[int] = ...) -> None: ...

class StoredInput(_message.Message):
    __slots__ = ("stages", "job_id", "files", "layout", "splits")
    class Layout(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        BALANCED: _ClassVar[StoredInput.Layout]
        AS_WRITTEN: _ClassVar[StoredInput.Layout]
        SINGLE_TASK: _ClassVar[StoredInput.Layout]
    BALANCED: StoredInput.Layout
    AS_WRITTEN: StoredInput.Layout
    SINGLE_TASK: StoredInput.Layout
    STAGES_FIELD_NUMBER: _ClassVar[int]
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    FILES_FIELD_NUMBER: _ClassVar[int]
    LAYOUT_FIELD_NUMBER: _ClassVar[int]
    SPLITS_FIELD_NUMBER: _ClassVar[int]
    stages: _containers.RepeatedScalarFieldContainer[int]
    job_id: str
    files: _containers.RepeatedCompositeFieldContainer[StoredFile]
    layout: StoredInput.Layout
    splits: int
    def __init__(self, stages: _Optional[_Iterable[int]] = ..., job_id: _Optional[str] = ..., files: _Optional[_Iterable[_Union[StoredFile, _Mapping]]] = ..., layout: _Optional[_Union[StoredInput.Layout, str]] = ..., splits: _Optional[int] = ...) -> None: ...

class StoredFile(_message.Message):
    __slots__ = ("blob", "rows", "bytes", "part_name")
    BLOB_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    BYTES_FIELD_NUMBER: _ClassVar[int]
    PART_NAME_FIELD_NUMBER: _ClassVar[int]
    blob: Blob
    rows: int
    bytes: int
    part_name: str
    def __init__(self, blob: _Optional[_Union[Blob, _Mapping]] = ..., rows: _Optional[int] = ..., bytes: _Optional[int] = ..., part_name: _Optional[str] = ...) -> None: ...

class ShuffleInput(_message.Message):
    __slots__ = ("stages", "reduce", "join", "sort")
    STAGES_FIELD_NUMBER: _ClassVar[int]
    REDUCE_FIELD_NUMBER: _ClassVar[int]
    JOIN_FIELD_NUMBER: _ClassVar[int]
    SORT_FIELD_NUMBER: _ClassVar[int]
    stages: _containers.RepeatedScalarFieldContainer[int]
    reduce: Reduce
    join: Join
    sort: Sort
    def __init__(self, stages: _Optional[_Iterable[int]] = ..., reduce: _Optional[_Union[Reduce, _Mapping]] = ..., join: _Optional[_Union[Join, _Mapping]] = ..., sort: _Optional[_Union[Sort, _Mapping]] = ...) -> None: ...

class Reduce(_message.Message):
    __slots__ = ("function", "sort_values", "sort_values_by", "values_in_memory")
    FUNCTION_FIELD_NUMBER: _ClassVar[int]
    SORT_VALUES_FIELD_NUMBER: _ClassVar[int]
    SORT_VALUES_BY_FIELD_NUMBER: _ClassVar[int]
    VALUES_IN_MEMORY_FIELD_NUMBER: _ClassVar[int]
    function: Function
    sort_values: bool
    sort_values_by: Function
    values_in_memory: bool
    def __init__(self, function: _Optional[_Union[Function, _Mapping]] = ..., sort_values: bool = ..., sort_values_by: _Optional[_Union[Function, _Mapping]] = ..., values_in_memory: bool = ...) -> None: ...

class Join(_message.Message):
    __slots__ = ("right_stages", "how")
    class How(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        INNER: _ClassVar[Join.How]
        LEFT: _ClassVar[Join.How]
        OUTER: _ClassVar[Join.How]
    INNER: Join.How
    LEFT: Join.How
    OUTER: Join.How
    RIGHT_STAGES_FIELD_NUMBER: _ClassVar[int]
    HOW_FIELD_NUMBER: _ClassVar[int]
    right_stages: _containers.RepeatedScalarFieldContainer[int]
    how: Join.How
    def __init__(self, right_stages: _Optional[_Iterable[int]] = ..., how: _Optional[_Union[Join.How, str]] = ...) -> None: ...

class Sort(_message.Message):
    __slots__ = ("total",)
    TOTAL_FIELD_NUMBER: _ClassVar[int]
    total: bool
    def __init__(self, total: bool = ...) -> None: ...

class Step(_message.Message):
    __slots__ = ("map", "map_values", "key_by", "filter", "map_batches", "enumerate", "top", "source_read", "source_splits", "command")
    MAP_FIELD_NUMBER: _ClassVar[int]
    MAP_VALUES_FIELD_NUMBER: _ClassVar[int]
    KEY_BY_FIELD_NUMBER: _ClassVar[int]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    MAP_BATCHES_FIELD_NUMBER: _ClassVar[int]
    ENUMERATE_FIELD_NUMBER: _ClassVar[int]
    TOP_FIELD_NUMBER: _ClassVar[int]
    SOURCE_READ_FIELD_NUMBER: _ClassVar[int]
    SOURCE_SPLITS_FIELD_NUMBER: _ClassVar[int]
    COMMAND_FIELD_NUMBER: _ClassVar[int]
    map: Function
    map_values: Function
    key_by: Function
    filter: Function
    map_batches: MapBatches
    enumerate: Enumerate
    top: int
    source_read: _formats_pb2.SourceSpec
    source_splits: _formats_pb2.SourceSpec
    command: _streaming_pb2.Command
    def __init__(self, map: _Optional[_Union[Function, _Mapping]] = ..., map_values: _Optional[_Union[Function, _Mapping]] = ..., key_by: _Optional[_Union[Function, _Mapping]] = ..., filter: _Optional[_Union[Function, _Mapping]] = ..., map_batches: _Optional[_Union[MapBatches, _Mapping]] = ..., enumerate: _Optional[_Union[Enumerate, _Mapping]] = ..., top: _Optional[int] = ..., source_read: _Optional[_Union[_formats_pb2.SourceSpec, _Mapping]] = ..., source_splits: _Optional[_Union[_formats_pb2.SourceSpec, _Mapping]] = ..., command: _Optional[_Union[_streaming_pb2.Command, _Mapping]] = ...) -> None: ...

class MapBatches(_message.Message):
    __slots__ = ("function", "size")
    FUNCTION_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    function: Function
    size: int
    def __init__(self, function: _Optional[_Union[Function, _Mapping]] = ..., size: _Optional[int] = ...) -> None: ...

class Enumerate(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Function(_message.Message):
    __slots__ = ("pickle", "import_path", "builtin", "settings", "stream")
    PICKLE_FIELD_NUMBER: _ClassVar[int]
    IMPORT_PATH_FIELD_NUMBER: _ClassVar[int]
    BUILTIN_FIELD_NUMBER: _ClassVar[int]
    SETTINGS_FIELD_NUMBER: _ClassVar[int]
    STREAM_FIELD_NUMBER: _ClassVar[int]
    pickle: Blob
    import_path: str
    builtin: str
    settings: int
    stream: int
    def __init__(self, pickle: _Optional[_Union[Blob, _Mapping]] = ..., import_path: _Optional[str] = ..., builtin: _Optional[str] = ..., settings: _Optional[int] = ..., stream: _Optional[int] = ...) -> None: ...

class ShuffleOutput(_message.Message):
    __slots__ = ("partitions", "combine", "partition_by", "ordered", "descending", "streaming", "bundles")
    PARTITIONS_FIELD_NUMBER: _ClassVar[int]
    COMBINE_FIELD_NUMBER: _ClassVar[int]
    PARTITION_BY_FIELD_NUMBER: _ClassVar[int]
    ORDERED_FIELD_NUMBER: _ClassVar[int]
    DESCENDING_FIELD_NUMBER: _ClassVar[int]
    STREAMING_FIELD_NUMBER: _ClassVar[int]
    BUNDLES_FIELD_NUMBER: _ClassVar[int]
    partitions: int
    combine: Function
    partition_by: Function
    ordered: bool
    descending: bool
    streaming: _streaming_pb2.StreamingShuffle
    bundles: bool
    def __init__(self, partitions: _Optional[int] = ..., combine: _Optional[_Union[Function, _Mapping]] = ..., partition_by: _Optional[_Union[Function, _Mapping]] = ..., ordered: bool = ..., descending: bool = ..., streaming: _Optional[_Union[_streaming_pb2.StreamingShuffle, _Mapping]] = ..., bundles: bool = ...) -> None: ...

class StoredOutput(_message.Message):
    __slots__ = ("parts", "sink", "keep_origins")
    PARTS_FIELD_NUMBER: _ClassVar[int]
    SINK_FIELD_NUMBER: _ClassVar[int]
    KEEP_ORIGINS_FIELD_NUMBER: _ClassVar[int]
    parts: _formats_pb2.PartFormat
    sink: _formats_pb2.SinkSpec
    keep_origins: bool
    def __init__(self, parts: _Optional[_Union[_formats_pb2.PartFormat, _Mapping]] = ..., sink: _Optional[_Union[_formats_pb2.SinkSpec, _Mapping]] = ..., keep_origins: bool = ...) -> None: ...

class Discard(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...
