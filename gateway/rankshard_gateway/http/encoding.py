"""Replies and errors as proto3 JSON, and the ETags of replies. No I/O.

protobuf's `json_format` gives the same text, but inspects each field of each message anew.
"""

import hashlib
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

import msgspec
from google.protobuf import json_format
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

from rankshard.errors import RankshardError
from rankshard.statuses import to_status
from rankshard.v1.leaderboard_pb2 import Entry, GetRankResponse, WatchTopResponse
from rankshard.v1.players_pb2 import GetPlayerResponse
from rankshard_gateway import tuning
from rankshard_gateway.http.routes import HTTP_STATUS
from rankshard_gateway.reads.replies import OwnEntry, OwnGroup, Reply, Screen, Serialized

Convert = Callable[[Any], Any]

_PLAIN_TYPES = (
    FieldDescriptor.CPPTYPE_STRING,
    FieldDescriptor.CPPTYPE_BOOL,
    FieldDescriptor.CPPTYPE_INT32,
    FieldDescriptor.CPPTYPE_DOUBLE,
)


def to_json(reply: Message | Serialized[Any]) -> bytes:
    message = reply.parsed() if isinstance(reply, Serialized) else reply
    return msgspec.json.encode(_message_converter(message.DESCRIPTOR)(message))


def error_json(error: RankshardError) -> bytes:
    described = {
        "code": HTTP_STATUS.get(error.code, 500),
        "status": error.code,
        "reason": error.reason,
        "message": str(error)[:1_000],
        "details": json_format.MessageToDict(to_status(error))["details"],
    }
    return msgspec.json.encode({"error": described})


def streamed_json(reply: Message | Serialized[Any]) -> bytes:
    """Those who watch one top are sent the same bytes."""
    is_shared = isinstance(reply, Serialized) and reply.kind is WatchTopResponse
    return tagged_json(reply)[1] if is_shared else to_json(reply)


def tagged_json(reply: Reply) -> tuple[str, bytes]:
    """With an ETag that leaves out `as_of`. It is not the version, which an erase can change."""
    if isinstance(reply, Screen):
        (identity, head), top = _head(reply.header, reply.own), reply.top
        entries = reply.table.json(reply.start, reply.stop)
        body = b'%b,"entries":%b,"top_entries":%b}' % (head, entries, top.json)
        return _etag(identity + entries + top.digest), body
    if isinstance(reply, OwnEntry):
        identity, head = _head(reply.header, reply.own)
        entry = reply.table.json(reply.row, reply.row + 1)[1:-1]
        return _etag(identity + entry), b'%b,"entry":%b}' % (head, entry)
    if isinstance(reply, Serialized):
        page = _short_page if len(reply.data) < tuning.LONG_PAGE_BYTES else _long_page
        return page(reply.kind.FromString, reply.data)
    return _etag(_identity(reply)), to_json(reply)


def _tagged_page(parse: Callable[[bytes], Message], data: bytes) -> tuple[str, bytes]:
    return tagged_json(parse(data))


# A page with details can be megabytes long, so few of the long ones are kept.
_short_page = lru_cache(maxsize=256)(_tagged_page)
_long_page = lru_cache(maxsize=8)(_tagged_page)


def _head(header: bytes, own: OwnGroup | None) -> tuple[bytes, bytes]:
    """What of it counts for an ETag, and its JSON without the closing brace."""
    identity, fields, text = _header(header)
    if not own:
        return identity, text
    fields = fields | {"total": str(own.total), "group": own.name}
    return identity + own.fields, msgspec.json.encode(fields)[:-1]


@lru_cache(maxsize=256)
def _header(header: bytes) -> tuple[bytes, dict[str, Any], bytes]:
    message = GetRankResponse.FromString(header)
    fields = _message_converter(message.DESCRIPTOR)(message)
    return _identity(message), fields, msgspec.json.encode(fields)[:-1]


def _identity(reply: Message) -> bytes:
    if "as_of" in reply.DESCRIPTOR.fields_by_name:
        reply = reply.FromString(reply.SerializeToString())
        reply.ClearField("as_of")
    elif isinstance(reply, GetPlayerResponse):
        reply = reply.FromString(reply.SerializeToString())
        for season in reply.seasons:
            season.ClearField("as_of")
    return reply.SerializeToString()


def _etag(identity: bytes) -> str:
    return f'W/"{hashlib.blake2b(identity, digest_size=12).hexdigest()}"'


def is_listed(etag: str, if_none_match: str) -> bool:
    listed = {each.strip().removeprefix("W/") for each in if_none_match.split(",")}
    return etag.removeprefix("W/") in listed or "*" in listed


@cache
def _message_converter(descriptor: Any) -> Convert:
    if descriptor.full_name in ("google.protobuf.Timestamp", "google.protobuf.Duration"):
        return lambda time: time.ToJsonString()
    fields = [(field.name, field.has_presence, _converter(field)) for field in descriptor.fields]
    if descriptor is Entry.DESCRIPTOR:
        # There are many, so each has only the lists that its season uses.
        converters = {name: convert or _same for name, _, convert in fields}
        zeros = {"player_id": "", "score": "0", "rank": "0", "position": "0"}
        return lambda entry: (
            zeros
            | {field.name: converters[field.name](value) for field, value in entry.ListFields()}
        )
    return lambda message: {
        name: convert(getattr(message, name)) if convert else getattr(message, name)
        for name, may_be_unset, convert in fields
        if not may_be_unset or message.HasField(name)
    }


def _same(value: Any) -> Any:
    return value


def _converter(field: Any) -> Convert | None:
    if field.message_type and field.message_type.GetOptions().map_entry:
        # In order, so that equal replies are equal bytes.
        return lambda texts: dict(sorted(texts.items()))
    convert = _value_converter(field)
    if not field.is_repeated:
        return convert
    return (lambda values: list(map(convert, values))) if convert else list


def _value_converter(field: Any) -> Convert | None:
    """None for a value that is JSON as it is."""
    if field.message_type:
        return _message_converter(field.message_type)
    if field.enum_type:
        names = {value.number: value.name for value in field.enum_type.values}
        return lambda number: names.get(number, number)
    if field.cpp_type == FieldDescriptor.CPPTYPE_INT64:
        return str
    if field.cpp_type not in _PLAIN_TYPES:
        raise TypeError(f"{field.full_name} has a type with no conversion to JSON")
    return None
