from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Command(_message.Message):
    __slots__ = ("argv", "environment", "output", "idle_seconds", "ignore_exit_status", "aggregate")
    class Aggregate(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        NONE: _ClassVar[Command.Aggregate]
        COMBINE: _ClassVar[Command.Aggregate]
        REDUCE: _ClassVar[Command.Aggregate]
    NONE: Command.Aggregate
    COMBINE: Command.Aggregate
    REDUCE: Command.Aggregate
    ARGV_FIELD_NUMBER: _ClassVar[int]
    ENVIRONMENT_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    IDLE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    IGNORE_EXIT_STATUS_FIELD_NUMBER: _ClassVar[int]
    AGGREGATE_FIELD_NUMBER: _ClassVar[int]
    argv: _containers.RepeatedScalarFieldContainer[bytes]
    environment: _containers.RepeatedScalarFieldContainer[bytes]
    output: KeyCut
    idle_seconds: float
    ignore_exit_status: bool
    aggregate: Command.Aggregate
    def __init__(self, argv: _Optional[_Iterable[bytes]] = ..., environment: _Optional[_Iterable[bytes]] = ..., output: _Optional[_Union[KeyCut, _Mapping]] = ..., idle_seconds: _Optional[float] = ..., ignore_exit_status: bool = ..., aggregate: _Optional[_Union[Command.Aggregate, str]] = ...) -> None: ...

class KeyCut(_message.Message):
    __slots__ = ("separator", "fields", "joiner")
    SEPARATOR_FIELD_NUMBER: _ClassVar[int]
    FIELDS_FIELD_NUMBER: _ClassVar[int]
    JOINER_FIELD_NUMBER: _ClassVar[int]
    separator: bytes
    fields: int
    joiner: bytes
    def __init__(self, separator: _Optional[bytes] = ..., fields: _Optional[int] = ..., joiner: _Optional[bytes] = ...) -> None: ...

class StreamingShuffle(_message.Message):
    __slots__ = ("field_separator", "partition_by", "order_by", "combiner")
    FIELD_SEPARATOR_FIELD_NUMBER: _ClassVar[int]
    PARTITION_BY_FIELD_NUMBER: _ClassVar[int]
    ORDER_BY_FIELD_NUMBER: _ClassVar[int]
    COMBINER_FIELD_NUMBER: _ClassVar[int]
    field_separator: bytes
    partition_by: _containers.RepeatedCompositeFieldContainer[KeyPart]
    order_by: _containers.RepeatedCompositeFieldContainer[KeyPart]
    combiner: Command
    def __init__(self, field_separator: _Optional[bytes] = ..., partition_by: _Optional[_Iterable[_Union[KeyPart, _Mapping]]] = ..., order_by: _Optional[_Iterable[_Union[KeyPart, _Mapping]]] = ..., combiner: _Optional[_Union[Command, _Mapping]] = ...) -> None: ...

class KeyPart(_message.Message):
    __slots__ = ("first_field", "first_byte", "last_field", "last_byte", "numeric", "reverse")
    FIRST_FIELD_FIELD_NUMBER: _ClassVar[int]
    FIRST_BYTE_FIELD_NUMBER: _ClassVar[int]
    LAST_FIELD_FIELD_NUMBER: _ClassVar[int]
    LAST_BYTE_FIELD_NUMBER: _ClassVar[int]
    NUMERIC_FIELD_NUMBER: _ClassVar[int]
    REVERSE_FIELD_NUMBER: _ClassVar[int]
    first_field: int
    first_byte: int
    last_field: int
    last_byte: int
    numeric: bool
    reverse: bool
    def __init__(self, first_field: _Optional[int] = ..., first_byte: _Optional[int] = ..., last_field: _Optional[int] = ..., last_byte: _Optional[int] = ..., numeric: bool = ..., reverse: bool = ...) -> None: ...
