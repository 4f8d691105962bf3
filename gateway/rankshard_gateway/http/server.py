"""Serves the routes over the gRPC handlers, and beside them the health check and the console."""

from collections.abc import Awaitable, Callable

from aiohttp import web
from google.protobuf.message_factory import GetMessageClass

from rankshard.errors import NotFound, RankshardError
from rankshard.limits import MAX_MESSAGE_BYTES
from rankshard.runtime.rpc.budget import Budget, Share
from rankshard.runtime.rpc.server import as_ours
from rankshard_gateway import tuning
from rankshard_gateway.access.policy import POLICIES, Keyless
from rankshard_gateway.access.public_tops import PublicPage
from rankshard_gateway.api import METHODS, Api
from rankshard_gateway.console import add_console
from rankshard_gateway.http.encoding import error_json, is_listed, tagged_json, to_json
from rankshard_gateway.http.requests import read_body, read_url
from rankshard_gateway.http.routes import HTTP_STATUS, ROUTES, Route
from rankshard_gateway.http.streams import send_events, send_lines, stream_response
from rankshard_gateway.reads.replies import Reply

WebHandler = Callable[[web.Request], Awaitable[web.StreamResponse]]

_JSON = {"Content-Type": "application/json", "X-Content-Type-Options": "nosniff"}
_UNCACHED = _JSON | {"Cache-Control": "no-store"}
_REVALIDATED = {"Cache-Control": "no-cache"}
_ANY_ORIGIN = {"Access-Control-Allow-Origin": "*"}
_PUBLIC = _ANY_ORIGIN | {
    "Access-Control-Expose-Headers": "ETag",
    "Cache-Control": f"public, max-age={tuning.PUBLIC_CACHE_SECONDS}",
    # A caller with a key gets more from the same URL.
    "Vary": "Authorization",
}
# Authorization is not allowed, since a key has no place in a web page.
_PREFLIGHT = _ANY_ORIGIN | {
    "Access-Control-Allow-Methods": "GET, HEAD",
    "Access-Control-Allow-Headers": "Cache-Control, Content-Type, If-None-Match",
    "Access-Control-Max-Age": str(tuning.PREFLIGHT_SECONDS),
}
# aiohttp's own pattern refuses braces, which an id may hold.
_PATTERNS = {"player_id": "[^/]+", "season_id": "[^/:]+", "series_id": "[^/:]+", "name": "[^/:]+"}


def application(api: Api, budget: Budget, is_ready: Callable[[], bool]) -> web.Application:
    async def health(_: web.Request) -> web.Response:
        return (
            web.Response(text="ok\n")
            if is_ready()
            else web.Response(status=503, text="not ready\n")
        )

    async def unknown(request: web.Request) -> web.Response:
        return error_response(NotFound(f"the API has no {request.method} at this path"))

    async def preflight(_: web.Request) -> web.Response:
        return web.Response(status=204, headers=_PREFLIGHT)

    async def end_watches(_: web.Application) -> None:
        api.end_watches()

    app = web.Application(client_max_size=MAX_MESSAGE_BYTES)
    app.on_shutdown.append(end_watches)
    app.router.add_get("/healthz", health)
    add_console(app)
    placeholders = {name: f"{{{name}:{pattern}}}" for name, pattern in _PATTERNS.items()}
    for route in ROUTES:
        path, handler = route.path.format(**placeholders), _handler(api, budget, route)
        # A route for GET answers HEAD too.
        app.add_routes([web.route(route.verb, path, handler)])
        if POLICIES[route.method].keyless is Keyless.ALWAYS:
            app.router.add_options(path, preflight)
    app.router.add_route("*", "/{rest:.*}", unknown)
    return app


def _handler(api: Api, budget: Budget, route: Route) -> WebHandler:
    method, handler = METHODS[route.method], api.handlers[route.method]
    request_type, policy = GetMessageClass(method.input_type), POLICIES[route.method]
    has_body, is_stream, is_cacheable = route.has_body, method.server_streaming, route.is_cacheable
    send_stream = send_events if route.is_watch else send_lines

    async def handle(request: web.Request) -> web.StreamResponse:
        authorization, share = request.headers.get("Authorization", ""), Share(budget)
        try:
            message = request_type()
            if has_body:
                # Before the body is read, so that a stranger cannot make the gateway parse it.
                await api.authorize(authorization, policy)
                await read_body(request, getattr(message, route.body_field, message), share)
            read_url(request, message)
            if is_stream and request.method == "HEAD":
                await api.authorize(authorization, policy, message)
                return stream_response(route.is_watch)
            if is_stream:
                share.resize(0)
                return await send_stream(request, handler(message, authorization, None))
            reply = await handler(message, authorization, None)
        except ConnectionError:
            raise
        except Exception as error:
            response = error_response(as_ours(error))
            if policy.keyless is Keyless.ALWAYS and not authorization:
                # So that a web page can say why it has no board.
                response.headers.update(_ANY_ORIGIN)
            return response
        finally:
            share.resize(0)
        if is_cacheable:
            return _tagged_response(request, reply)
        return web.Response(body=to_json(reply), headers=_UNCACHED)

    return handle


def _tagged_response(request: web.Request, reply: Reply) -> web.Response:
    etag, body = tagged_json(reply)
    headers = {"ETag": etag} | (_PUBLIC if isinstance(reply, PublicPage) else _REVALIDATED)
    if (held := request.headers.get("If-None-Match")) and is_listed(etag, held):
        return web.Response(status=304, headers=headers)
    return web.Response(body=body, headers=_JSON | headers)


def error_response(error: RankshardError) -> web.Response:
    status = HTTP_STATUS.get(error.code, 500)
    headers = _UNCACHED | ({"WWW-Authenticate": "Bearer"} if status == 401 else {})
    return web.Response(status=status, body=error_json(error), headers=headers)
