"""Fills a request message from an HTTP request's body, query and path."""

import asyncio
import re
import zlib
from functools import lru_cache
from typing import Any
from urllib.parse import parse_qsl, unquote

import msgspec
from aiohttp import web
from aiohttp.http import HttpProcessingError
from google.protobuf import json_format
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from rankshard.errors import DeadlineExceeded, InvalidArgument, LimitExceeded
from rankshard.limits import MAX_BATCH, MAX_MESSAGE_BYTES, check_at_most
from rankshard.runtime.rpc.budget import Share
from rankshard.runtime.rpc.request_sizes import check_json
from rankshard_gateway import tuning

_INTEGER = re.compile(r"-?[0-9]+")
_TEXT_FIELDS = {"score": "score_text", "tiebreaks": "tiebreak_texts"}
# zlib's names for the two wrappers.
_WINDOW_BITS = {"gzip": 16 + zlib.MAX_WBITS, "deflate": zlib.MAX_WBITS}


async def read_body(request: web.Request, message: Message, share: Share) -> None:
    """Leaves `share` at the body's unpacked size."""
    # A body of unknown length may be as long as any.
    declared = request.content_length or MAX_MESSAGE_BYTES
    share.resize(min(declared, MAX_MESSAGE_BYTES) if request.body_exists else 0)
    body = _unpack(await _receive(request), request.headers.get("Content-Encoding", ""))
    share.resize(len(body))
    check_json(body)
    try:
        fields = msgspec.json.decode(body or b"{}", type=dict[str, Any])
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InvalidArgument(f"the body is not a JSON object: {error}") from None
    for name, value in fields.items():
        if isinstance(value, list):
            check_at_most(f"{name[:40]} a call", len(value), MAX_BATCH)
    _merge(fields, message)


async def _receive(request: web.Request) -> bytes:
    try:
        async with asyncio.timeout(tuning.BODY_SECONDS):
            return await request.read()
    except TimeoutError:
        raise DeadlineExceeded(
            f"the body did not arrive within {tuning.BODY_SECONDS:g} s"
        ) from None
    except web.HTTPRequestEntityTooLarge:
        raise _too_long() from None
    except (web.RequestPayloadError, HttpProcessingError):
        raise InvalidArgument("the body's chunks are malformed") from None


def _unpack(body: bytes, encoding: str) -> bytes:
    if (encoding := encoding.lower()) in ("", "identity"):
        return body
    if encoding not in _WINDOW_BITS:
        raise InvalidArgument(f"Content-Encoding must be {' or '.join(_WINDOW_BITS)}, or absent")
    unpacker = zlib.decompressobj(_WINDOW_BITS[encoding])
    try:
        body = unpacker.decompress(body, MAX_MESSAGE_BYTES + 1)
    except zlib.error as error:
        raise InvalidArgument(f"the body is not valid {encoding}: {error}") from None
    if len(body) > MAX_MESSAGE_BYTES:
        raise _too_long()
    if not unpacker.eof or unpacker.unused_data:
        raise InvalidArgument(f"the body is not one whole {encoding} stream")
    return body


def _too_long() -> LimitExceeded:
    return LimitExceeded(f"the body is over the limit of {MAX_MESSAGE_BYTES:,} bytes")


def read_url(request: web.Request, message: Message) -> None:
    url = request.rel_url
    try:
        if url.raw_query_string:
            message.MergeFromString(_parse_query(message.DESCRIPTOR, url.raw_query_string))
        # aiohttp leaves a bad escape as it is, which would make %FF the id of another player.
        unquote(url.raw_path, errors="strict")
        for name, text in request.match_info.items():
            setattr(message, name, text)
    except ValueError:
        raise InvalidArgument("the URL is not valid UTF-8") from None


@lru_cache(maxsize=256)
def _parse_query(descriptor: Any, query: str) -> bytes:
    message = GetMessageClass(descriptor)()
    known = message.DESCRIPTOR.fields_by_name
    fields: dict[str, Any] = {}
    for name, text in parse_qsl(query, keep_blank_values=True, errors="strict"):
        if name in known and known[name].is_repeated:
            fields.setdefault(name, []).append(text)
        # An empty value is the same as none, as in `?limit=10&page_token=`.
        elif text or name not in known:
            if name in fields:
                raise InvalidArgument(f"{name[:40]} is given twice")
            is_flag = name in known and known[name].type == FieldDescriptor.TYPE_BOOL
            fields[name] = {"true": True, "false": False}.get(text, text) if is_flag else text
    _merge(fields, message)
    return message.SerializeToString()


def _merge(fields: dict[str, Any], message: Message) -> None:
    try:
        _check_values(fields, message.DESCRIPTOR)
        json_format.ParseDict(fields, message)
    except (json_format.ParseError, TypeError, ValueError) as error:
        raise InvalidArgument(str(error).partition("\n")[0]) from None


def _check_values(fields: object, descriptor: Any) -> None:
    """ParseDict goes by way of float() and int(), which round large numbers and take "1_0".

    Nor does it say what an enum's values are.
    """
    for name, value in fields.items() if isinstance(fields, dict) else ():
        field = descriptor.fields_by_name.get(name) or descriptor.fields_by_camelcase_name.get(name)
        if field and field.message_type:
            for each in value if isinstance(value, list) else [value]:
                _check_values(each, field.message_type)
        elif field and field.enum_type:
            names = [each.name for each in field.enum_type.values]
            if isinstance(value, str) and value not in names and not value.isdecimal():
                raise InvalidArgument(f"{name} {value[:40]!r} is none of {', '.join(names[1:])}")
        elif field and field.cpp_type == FieldDescriptor.CPPTYPE_INT64:
            for each in value if isinstance(value, list) else [value]:
                is_inexact = isinstance(each, float) and (abs(each) >= 2**53 or each % 1 != 0)
                if is_inexact or (isinstance(each, str) and not _INTEGER.fullmatch(each)):
                    fault = f"{name} must be a whole number in plain digits"
                    text = _TEXT_FIELDS.get(field.name)
                    if text in descriptor.fields_by_name:
                        fault += f"; decimals and times go in {text}, in quotes"
                    raise InvalidArgument(fault)
