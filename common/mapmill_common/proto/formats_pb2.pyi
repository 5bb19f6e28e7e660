from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class FileFormat(_message.Message):
    __slots__ = ("text", "whole", "csv", "jsonl", "parquet", "json", "encoding", "max_record_size")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    WHOLE_FIELD_NUMBER: _ClassVar[int]
    CSV_FIELD_NUMBER: _ClassVar[int]
    JSONL_FIELD_NUMBER: _ClassVar[int]
    PARQUET_FIELD_NUMBER: _ClassVar[int]
    JSON_FIELD_NUMBER: _ClassVar[int]
    ENCODING_FIELD_NUMBER: _ClassVar[int]
    MAX_RECORD_SIZE_FIELD_NUMBER: _ClassVar[int]
    text: TextFormat
    whole: WholeFileFormat
    csv: CsvFormat
    jsonl: JsonlFormat
    parquet: ParquetFormat
    json: JsonFormat
    encoding: str
    max_record_size: int
    def __init__(self, text: _Optional[_Union[TextFormat, _Mapping]] = ..., whole: _Optional[_Union[WholeFileFormat, _Mapping]] = ..., csv: _Optional[_Union[CsvFormat, _Mapping]] = ..., jsonl: _Optional[_Union[JsonlFormat, _Mapping]] = ..., parquet: _Optional[_Union[ParquetFormat, _Mapping]] = ..., json: _Optional[_Union[JsonFormat, _Mapping]] = ..., encoding: _Optional[str] = ..., max_record_size: _Optional[int] = ...) -> None: ...

class TextFormat(_message.Message):
    __slots__ = ("binary",)
    BINARY_FIELD_NUMBER: _ClassVar[int]
    binary: bool
    def __init__(self, binary: bool = ...) -> None: ...

class WholeFileFormat(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class CsvFormat(_message.Message):
    __slots__ = ("delimiter", "quote", "no_header", "skip_rows", "columns", "types", "escape")
    class TypesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    DELIMITER_FIELD_NUMBER: _ClassVar[int]
    QUOTE_FIELD_NUMBER: _ClassVar[int]
    NO_HEADER_FIELD_NUMBER: _ClassVar[int]
    SKIP_ROWS_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    TYPES_FIELD_NUMBER: _ClassVar[int]
    ESCAPE_FIELD_NUMBER: _ClassVar[int]
    delimiter: str
    quote: str
    no_header: bool
    skip_rows: int
    columns: _containers.RepeatedScalarFieldContainer[str]
    types: _containers.ScalarMap[str, str]
    escape: str
    def __init__(self, delimiter: _Optional[str] = ..., quote: _Optional[str] = ..., no_header: bool = ..., skip_rows: _Optional[int] = ..., columns: _Optional[_Iterable[str]] = ..., types: _Optional[_Mapping[str, str]] = ..., escape: _Optional[str] = ...) -> None: ...

class JsonlFormat(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class JsonFormat(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ParquetFormat(_message.Message):
    __slots__ = ("columns",)
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    columns: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, columns: _Optional[_Iterable[str]] = ...) -> None: ...

class PartFormat(_message.Message):
    __slots__ = ("kind", "omit_keys", "suffix", "skip_empty", "raw")
    class Kind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        TEXT: _ClassVar[PartFormat.Kind]
        CSV: _ClassVar[PartFormat.Kind]
        JSONL: _ClassVar[PartFormat.Kind]
        PARQUET: _ClassVar[PartFormat.Kind]
        RAW_LINES: _ClassVar[PartFormat.Kind]
    TEXT: PartFormat.Kind
    CSV: PartFormat.Kind
    JSONL: PartFormat.Kind
    PARQUET: PartFormat.Kind
    RAW_LINES: PartFormat.Kind
    KIND_FIELD_NUMBER: _ClassVar[int]
    OMIT_KEYS_FIELD_NUMBER: _ClassVar[int]
    SUFFIX_FIELD_NUMBER: _ClassVar[int]
    SKIP_EMPTY_FIELD_NUMBER: _ClassVar[int]
    RAW_FIELD_NUMBER: _ClassVar[int]
    kind: PartFormat.Kind
    omit_keys: bool
    suffix: str
    skip_empty: bool
    raw: bool
    def __init__(self, kind: _Optional[_Union[PartFormat.Kind, str]] = ..., omit_keys: bool = ..., suffix: _Optional[str] = ..., skip_empty: bool = ..., raw: bool = ...) -> None: ...

class SourceSpec(_message.Message):
    __slots__ = ("url", "query", "params", "split_on", "connector")
    class ParamsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: SqlValue
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[SqlValue, _Mapping]] = ...) -> None: ...
    URL_FIELD_NUMBER: _ClassVar[int]
    QUERY_FIELD_NUMBER: _ClassVar[int]
    PARAMS_FIELD_NUMBER: _ClassVar[int]
    SPLIT_ON_FIELD_NUMBER: _ClassVar[int]
    CONNECTOR_FIELD_NUMBER: _ClassVar[int]
    url: str
    query: str
    params: _containers.MessageMap[str, SqlValue]
    split_on: str
    connector: str
    def __init__(self, url: _Optional[str] = ..., query: _Optional[str] = ..., params: _Optional[_Mapping[str, SqlValue]] = ..., split_on: _Optional[str] = ..., connector: _Optional[str] = ...) -> None: ...

class SinkSpec(_message.Message):
    __slots__ = ("url", "table", "omit_keys", "if_exists", "where", "connector", "backups_are_safe")
    class IfExists(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        FAIL: _ClassVar[SinkSpec.IfExists]
        APPEND: _ClassVar[SinkSpec.IfExists]
        REPLACE: _ClassVar[SinkSpec.IfExists]
    FAIL: SinkSpec.IfExists
    APPEND: SinkSpec.IfExists
    REPLACE: SinkSpec.IfExists
    class WhereEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: SqlValue
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[SqlValue, _Mapping]] = ...) -> None: ...
    URL_FIELD_NUMBER: _ClassVar[int]
    TABLE_FIELD_NUMBER: _ClassVar[int]
    OMIT_KEYS_FIELD_NUMBER: _ClassVar[int]
    IF_EXISTS_FIELD_NUMBER: _ClassVar[int]
    WHERE_FIELD_NUMBER: _ClassVar[int]
    CONNECTOR_FIELD_NUMBER: _ClassVar[int]
    BACKUPS_ARE_SAFE_FIELD_NUMBER: _ClassVar[int]
    url: str
    table: str
    omit_keys: bool
    if_exists: SinkSpec.IfExists
    where: _containers.MessageMap[str, SqlValue]
    connector: str
    backups_are_safe: bool
    def __init__(self, url: _Optional[str] = ..., table: _Optional[str] = ..., omit_keys: bool = ..., if_exists: _Optional[_Union[SinkSpec.IfExists, str]] = ..., where: _Optional[_Mapping[str, SqlValue]] = ..., connector: _Optional[str] = ..., backups_are_safe: bool = ...) -> None: ...

class SqlValue(_message.Message):
    __slots__ = ("type", "text", "items")
    TYPE_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    ITEMS_FIELD_NUMBER: _ClassVar[int]
    type: str
    text: str
    items: _containers.RepeatedCompositeFieldContainer[SqlValue]
    def __init__(self, type: _Optional[str] = ..., text: _Optional[str] = ..., items: _Optional[_Iterable[_Union[SqlValue, _Mapping]]] = ...) -> None: ...
