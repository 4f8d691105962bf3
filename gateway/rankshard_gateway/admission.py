"""What surrounds every HTTP request: its metrics, the budget of bytes, and the drain."""

import asyncio
from functools import cache
from time import perf_counter

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from rankshard.budget import Budget
from rankshard.errors import Overloaded
from rankshard.limits import MAX_MESSAGE_BYTES
from rankshard.metrics import CallMeter
from rankshard_gateway.http_server import error_response
from rankshard_gateway.routes import HTTP_STATUS, ROUTES

_METHODS = {(route.verb, route.path): route.method for route in ROUTES}
# So that one query covers both protocols. A 400 may also be a FAILED_PRECONDITION.
_CODES = {status: code for code, status in HTTP_STATUS.items() if status != 400}


def admission(budget: Budget, stopping: asyncio.Event) -> Middleware:
    @web.middleware
    async def admit(request: web.Request, handler: Handler) -> web.StreamResponse:
        meter, started, size = _meter(request.match_info.route), perf_counter(), 0
        try:
            if request.body_exists:
                # A body of unknown length may be as long as any.
                declared = request.content_length or MAX_MESSAGE_BYTES
                size = budget.take(min(declared, MAX_MESSAGE_BYTES))
            response = await handler(request)
        except Overloaded as error:
            response = error_response(error)
        except (asyncio.CancelledError, ConnectionError):
            meter.failed("CANCELLED")
            raise
        except Exception as error:
            meter.failed(_code(error.status if isinstance(error, web.HTTPException) else 500))
            raise
        finally:
            budget.give_back(size)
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
