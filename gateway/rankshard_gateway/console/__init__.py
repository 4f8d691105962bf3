"""Serves the console's files. They hold no data: the page asks the API, with an admin's key."""

from collections.abc import Iterator
from importlib.resources import files
from importlib.resources.abc import Traversable

from aiohttp import web

_PATH = "/internal/console/"
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_HEADERS = {
    # The browser refuses any outside request, and any attempt to parse a string as markup.
    "Content-Security-Policy": (
        "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}


def _read(folder: Traversable, prefix: str = "") -> Iterator[tuple[str, tuple[bytes, str]]]:
    for file in folder.iterdir():
        if file.is_dir():
            yield from _read(file, f"{prefix}{file.name}/")
        elif content_type := _TYPES.get(file.name.rpartition(".")[2]):
            yield prefix + file.name, (file.read_bytes(), content_type)


def add_console(app: web.Application) -> None:
    contents = dict(_read(files(__name__)))

    async def send(request: web.Request) -> web.Response:
        if not (found := contents.get(request.match_info["file"] or "index.html")):
            raise web.HTTPNotFound
        body, content_type = found
        return web.Response(body=body, content_type=content_type, charset="utf-8", headers=_HEADERS)

    async def redirect(_: web.Request) -> web.Response:
        raise web.HTTPFound(_PATH)

    app.router.add_get(_PATH + "{file:.*}", send)
    for path in ("/console", "/console/", _PATH.rstrip("/")):
        app.router.add_get(path, redirect)
