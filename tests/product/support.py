import json
import subprocess
from contextlib import ExitStack
from http.client import HTTPConnection
from urllib.parse import urlsplit

from google.protobuf.json_format import MessageToJson

from tests.operations.support import run as run_program

SECONDS = 60


class Http(ExitStack):
    """Each request has a connection of its own, which stays open until the block ends."""

    def __init__(self, url, key):
        super().__init__()
        self.address, self._key = urlsplit(url).netloc, key

    def __call__(self, path, verb="GET", body=None, key=None, headers=None):
        connection = HTTPConnection(self.address, timeout=SECONDS)
        self.callback(connection.close)
        key = self._key if key is None else key
        headers = ({"Authorization": f"Bearer {key}"} if key else {}) | (headers or {})
        connection.request(
            verb, path, json.dumps(body) if isinstance(body, dict) else body, headers
        )
        return self.enter_context(connection.getresponse())


def as_protobuf_would(message):
    """Its JSON, but that an entry leaves out its empty lists and maps."""

    def trimmed(fields):
        is_entry = {"position", "tiebreaks"} <= fields.keys()
        return {
            name: value for name, value in fields.items() if not (is_entry and value in ([], {}))
        }

    text = MessageToJson(
        message, always_print_fields_with_no_presence=True, preserving_proto_field_name=True
    )
    return json.loads(text, object_hook=trimmed)


def events(response):
    """The name and data of each server-sent event."""
    fields = {}
    for line in response:
        name, _, value = line.decode().removesuffix("\n").partition(": ")
        fields[name] = value
        if line == b"\n" and "data" in fields:
            yield fields.pop("event", "message"), json.loads(fields.pop("data"))


def run(*command, **options):
    """Standard output and error, together."""
    return run_program(*command, stderr=subprocess.STDOUT, **options).stdout
