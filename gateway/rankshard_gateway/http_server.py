"""Serves the routes in proto3 JSON. A stream is one JSON object a line."""

from collections.abc import Awaitable, Callable
from contextlib import aclosing
from functools import lru_cache
from typing import Any

import msgspec
from aiohttp import web
from google.protobuf import json_format
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from rankshard.errors import InvalidArgument, LimitExceeded, NotFound, RankshardError
from rankshard.limits import MAX_BATCH, MAX_MESSAGE_BYTES, check_at_most
from rankshard.rpc import as_ours, to_status
from rankshard.v1.leaderboard_pb2 import GetTopResponse
from rankshard_gateway.api import METHODS, Api, role_for
from rankshard_gateway.routes import ROUTES, Route

WebHandler = Callable[[web.Request], Awaitable[web.StreamResponse]]

_STATUS = {
    "INVALID_ARGUMENT": 400,
    "FAILED_PRECONDITION": 400,
    "UNAUTHENTICATED": 401,
    "PERMISSION_DENIED": 403,
    "NOT_FOUND": 404,
    "ALREADY_EXISTS": 409,
    "RESOURCE_EXHAUSTED": 429,
    "UNAVAILABLE": 503,
    "DEADLINE_EXCEEDED": 504,
}
_HEADERS = {"Content-Type": "application/json", "X-Content-Type-Options": "nosniff"}
# aiohttp's own pattern refuses braces, which an id may hold.
_PATTERNS = {"player_id": "[^/]+", "season_id": "[^/:]+", "name": "[^/:]+"}


def application(api: Api, is_ready: Callable[[], bool]) -> web.Application:
    async def health(_: web.Request) -> web.Response:
        return (
            web.Response(text="ok\n")
            if is_ready()
            else web.Response(status=503, text="not ready\n")
        )

    async def unknown(request: web.Request) -> web.Response:
        return _error_response(NotFound(f"the API has no {request.method} at this path"))

    app = web.Application(client_max_size=MAX_MESSAGE_BYTES)
    app.router.add_get("/healthz", health)
    placeholders = {name: f"{{{name}:{pattern}}}" for name, pattern in _PATTERNS.items()}
    for route in ROUTES:
        app.router.add_route(route.verb, route.path.format(**placeholders), _handler(api, route))
    app.router.add_route("*", "/{rest:.*}", unknown)
    return app


def to_json(message: Message) -> bytes:
    return msgspec.json.encode(
        json_format.MessageToDict(
            message, always_print_fields_with_no_presence=True, preserving_proto_field_name=True
        )
    )


@lru_cache(maxsize=256)
def _top_to_json(serialized: bytes) -> bytes:
    return to_json(GetTopResponse.FromString(serialized))


def _handler(api: Api, route: Route) -> WebHandler:
    method, handler = METHODS[route.method], api.handlers[route.method]
    request_type, role = GetMessageClass(method.input_type), role_for(method)

    async def handle(request: web.Request) -> web.StreamResponse:
        authorization = request.headers.get("Authorization", "")
        try:
            message = request_type()
            if route.has_body:
                # Before the body is read, so that a stranger cannot make the gateway parse it.
                await api.authorize(authorization, role)
                await _read_body(request, getattr(message, route.body_field, message))
            _read_url(request, message)
            if method.server_streaming:
                return await _stream(request, handler(message, authorization, None))
            reply = await handler(message, authorization, None)
        except ConnectionError:
            raise
        except Exception as error:
            return _error_response(as_ours(error))
        is_top = isinstance(reply, GetTopResponse)
        body = _top_to_json(reply.SerializeToString()) if is_top else to_json(reply)
        return web.Response(body=body, headers=_HEADERS)

    return handle


async def _read_body(request: web.Request, message: Message) -> None:
    try:
        fields = msgspec.json.decode(await request.read() or b"{}", type=dict[str, Any])
    except web.HTTPRequestEntityTooLarge:
        raise LimitExceeded(f"the body is over the limit of {MAX_MESSAGE_BYTES:,} bytes") from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InvalidArgument(f"the body is not a JSON object: {error}") from None
    for name, value in fields.items():
        if isinstance(value, list):
            check_at_most(f"{name[:40]} a call", len(value), MAX_BATCH)
    _merge(fields, message)


def _read_url(request: web.Request, message: Message) -> None:
    known = message.DESCRIPTOR.fields_by_name
    fields: dict[str, Any] = {}
    for name, text in request.query.items():
        # An empty value is the same as none, as in `?limit=10&page_token=`.
        if text or name not in known:
            is_flag = name in known and known[name].type == FieldDescriptor.TYPE_BOOL
            fields[name] = {"true": True, "false": False}.get(text, text) if is_flag else text
    if fields:
        _merge(fields, message)
    for name, text in request.match_info.items():
        try:
            setattr(message, name, text)
        except ValueError:
            raise InvalidArgument(f"{name} is not valid UTF-8") from None


def _merge(fields: dict[str, Any], message: Message) -> None:
    try:
        json_format.ParseDict(fields, message)
    except (json_format.ParseError, TypeError, ValueError) as error:
        raise InvalidArgument(str(error).partition("\n")[0]) from None


async def _stream(request: web.Request, replies: Any) -> web.StreamResponse:
    response = web.StreamResponse(headers=_HEADERS | {"Content-Type": "application/x-ndjson"})
    try:
        async with aclosing(replies):
            async for reply in replies:
                await response.prepare(request)
                await response.write(to_json(reply) + b"\n")
    except RankshardError as error:
        if not response.prepared:
            raise
        await response.write(_error_body(error) + b"\n")
    return response


def _error_body(error: RankshardError) -> bytes:
    details = json_format.MessageToDict(to_status(error))["details"]
    described = {
        "code": _STATUS.get(error.code, 500),
        "status": error.code,
        "reason": error.reason,
        "message": str(error),
        "details": details,
    }
    return msgspec.json.encode({"error": described})


def _error_response(error: RankshardError) -> web.Response:
    status = _STATUS.get(error.code, 500)
    headers = _HEADERS | ({"WWW-Authenticate": "Bearer"} if status == 401 else {})
    return web.Response(status=status, body=_error_body(error), headers=headers)
