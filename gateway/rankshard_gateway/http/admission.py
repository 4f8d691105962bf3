"""What surrounds every HTTP request: its metrics, and the drain."""

import asyncio
from functools import cache
from time import perf_counter

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from rankshard.runtime.metrics import CallMeter
from rankshard_gateway.http.routes import HTTP_STATUS, ROUTES

_METHODS = {(route.verb, route.path): route.method for route in ROUTES}
# So that one query covers both protocols. A 400 may also be a FAILED_PRECONDITION.
_CODES = {status: code for code, status in HTTP_STATUS.items() if status != 400}


def admission(stopping: asyncio.Event) -> Middleware:
    @web.middleware
    async def admit(request: web.Request, handler: Handler) -> web.StreamResponse:
        meter, started = _meter(request.match_info.route), perf_counter()
        try:
            response = await handler(request)
        except (asyncio.CancelledError, ConnectionError):
            meter.failed("CANCELLED")
            raise
        except Exception as error:
            meter.failed(_code(error.status if isinstance(error, web.HTTPException) else 500))
            raise
        finally:
            meter.ended(started)
        if response.status >= 400:
            meter.failed(_code(response.status))
        if stopping.is_set():
            # The caller's next connection goes to a gateway that is staying.
            response.force_close()
        return response

    return admit


def _meter(route: web.AbstractRoute) -> CallMeter:
    path = route.resource.canonical if route.resource else ""
    return _meter_of(_METHODS.get((route.method, path), "other"))


@cache
def _meter_of(method: str) -> CallMeter:
    return CallMeter("http", method)


def _code(status: int) -> str:
    return _CODES.get(status, "INVALID_ARGUMENT" if status < 500 else "INTERNAL")
