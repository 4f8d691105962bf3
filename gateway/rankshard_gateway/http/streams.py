"""A stream over HTTP: server-sent events for a watch, and otherwise one JSON object a line."""

import asyncio
import socket
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress

from aiohttp import web
from google.protobuf.message import Message

from rankshard.runtime.rpc.server import as_ours
from rankshard_gateway import tuning
from rankshard_gateway.http.encoding import error_json, streamed_json

Replies = AsyncGenerator[Message]


_HEADERS = {"X-Content-Type-Options": "nosniff", "Cache-Control": "no-store"}


def stream_response(is_watch: bool) -> web.StreamResponse:
    # The last of these tells nginx to pass each event on at once.
    for_events = {"Content-Type": "text/event-stream", "X-Accel-Buffering": "no"}
    own = for_events if is_watch else {"Content-Type": "application/x-ndjson"}
    return web.StreamResponse(headers=_HEADERS | own)


async def send_lines(request: web.Request, replies: Replies) -> web.StreamResponse:
    response = stream_response(is_watch=False)
    await _send(request, response, replies, b"%b\n", b"%b\n")
    return response


async def send_events(request: web.Request, replies: Replies) -> web.StreamResponse:
    response = stream_response(is_watch=True)
    # The connection's buffers are cut down, so it is not used again.
    response.force_close()
    if transport := request.transport:
        transport.set_write_buffer_limits(tuning.SEND_BUFFER_BYTES)
        own_socket = transport.get_extra_info("socket")
        own_socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, tuning.SEND_BUFFER_BYTES)
    keeping_alive = asyncio.create_task(_keep_alive(request, response))
    try:
        # Not "error", which a browser's EventSource uses for a broken connection.
        await _send(request, response, replies, b"data: %b\n\n", b"event: failure\ndata: %b\n\n")
    finally:
        keeping_alive.cancel()
    return response


async def _send(
    request: web.Request,
    response: web.StreamResponse,
    replies: Replies,
    reply_frame: bytes,
    error_frame: bytes,
) -> None:
    """An error before the first reply is raised, so that it gets its HTTP status."""
    try:
        async with aclosing(replies):
            async for reply in replies:
                writer = await response.prepare(request) or request.writer
                await response.write(reply_frame % streamed_json(reply))
                await writer.drain()
    except ConnectionError:
        return
    except Exception as error:
        if not response.prepared:
            raise
        await response.write(error_frame % error_json(as_ours(error)))


async def _keep_alive(request: web.Request, response: web.StreamResponse) -> None:
    with suppress(ConnectionError):
        while True:
            await asyncio.sleep(tuning.KEEP_ALIVE_SECONDS)
            await response.prepare(request)
            await response.write(b": alive\n\n")
