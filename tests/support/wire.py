"""Calls any method by its name, over gRPC or HTTP, with no client in between."""

import http.client
import json
import re
from contextlib import closing
from typing import NamedTuple
from urllib.parse import quote, urlencode, urlsplit

import grpc
from google.protobuf import json_format
from google.protobuf.message_factory import GetMessageClass

from rankshard_gateway.api import METHODS
from rankshard_gateway.http.routes import ROUTES

_ROUTES = {route.method: route for route in ROUTES}


class Answer(NamedTuple):
    code: str
    # The first reply as JSON, or the error's message.
    body: object
    headers: object = None


def over_grpc(cluster, name, fields, key, *, timeout=60):
    method = METHODS[name]
    request = json_format.ParseDict(fields, GetMessageClass(method.input_type)())
    address = cluster.variables["RANKSHARD_ADDRESS"]
    with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
        # On the wire, a unary call is a stream of one reply.
        call = channel.unary_stream(f"/{method.containing_service.full_name}/{name}")
        metadata = [("authorization", f"Bearer {key}")] if key else []
        try:
            data = next(call(request.SerializeToString(), timeout=timeout, metadata=metadata))
        except grpc.RpcError as error:
            return Answer(error.code().name, error.details())
    reply = GetMessageClass(method.output_type).FromString(data)
    options = {"preserving_proto_field_name": True, "always_print_fields_with_no_presence": True}
    return Answer("OK", json_format.MessageToDict(reply, **options))


def over_http(cluster, name, fields, key, *, verb="", headers=()):
    route, fields = _ROUTES[name], dict(fields)
    path = re.sub(r"\{(\w+)\}", lambda found: quote(fields.pop(found[1]), ""), route.path)
    body = json.dumps(fields.get(route.body_field, fields)) if route.has_body else None
    if not route.has_body:
        path += "?" + urlencode(fields, doseq=True).replace("=True", "=true")
    headers = dict(headers) | ({"Authorization": f"Bearer {key}"} if key else {})
    address = urlsplit(cluster.variables["RANKSHARD_HTTP"]).netloc
    with closing(http.client.HTTPConnection(address, timeout=60)) as connection:
        connection.request(verb or route.verb, path, body, headers)
        response = connection.getresponse()
        if not (line := response.readline().removeprefix(b"data: ")):
            return Answer(str(response.status), None, response.headers)
    if error := (reply := json.loads(line)).get("error"):
        return Answer(error["status"], error["message"], response.headers)
    return Answer("OK", reply, response.headers)


def succeed(cluster, method, /, **fields):
    """With the cluster's admin key."""
    code, body, _ = over_grpc(cluster, method, fields, cluster.variables["RANKSHARD_KEY"])
    assert code == "OK", body
    return body
