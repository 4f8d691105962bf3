"""Prints the OpenAPI document of the HTTP API, from the route table and the .proto files."""

import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.descriptor_pb2 import FileDescriptorSet

from rankshard.v1.operations_pb2 import Role
from rankshard_gateway.access.policy import POLICIES, Keyless
from rankshard_gateway.api import METHODS
from rankshard_gateway.http.routes import HTTP_STATUS, ROUTES, Route

Json = dict[str, Any]

PROTO = Path(__file__).parents[1] / "proto"
PROTOC = Path(__file__).with_name("protoc.py")
TEXT = {"type": "string"}
SCALARS: dict[int, Json] = {
    FieldDescriptor.CPPTYPE_STRING: TEXT,
    FieldDescriptor.CPPTYPE_BOOL: {"type": "boolean"},
    FieldDescriptor.CPPTYPE_DOUBLE: {"type": "number"},
    FieldDescriptor.CPPTYPE_INT32: {"type": "integer", "format": "int32"},
    FieldDescriptor.CPPTYPE_INT64: TEXT | {"format": "int64", "pattern": "^-?[0-9]+$"},
}
WELL_KNOWN = {
    "Timestamp": TEXT | {"format": "date-time"},
    "Duration": TEXT | {"pattern": r"^-?[0-9]+(\.[0-9]+)?s$"},
}
ERROR_FIELDS = {
    "code": {"type": "integer", "description": "The HTTP status."},
    "status": {"enum": [*HTTP_STATUS, "INTERNAL"], "description": "The gRPC status code."},
    "reason": TEXT | {"description": "For programs, as in PLAYER_NOT_FOUND."},
    "message": TEXT,
    "details": {"type": "array", "items": {"type": "object"}, "description": "One ErrorInfo."},
}
ERROR = {
    "type": "object",
    "required": ["error"],
    "properties": {
        "error": {"type": "object", "required": list(ERROR_FIELDS), "properties": ERROR_FIELDS}
    },
}


def read_comments() -> dict[str, str]:
    """By full name. The generated stubs hold none."""
    with tempfile.NamedTemporaryFile() as output:
        flags = f"-I{PROTO}", "--include_source_info", f"--descriptor_set_out={output.name}"
        sources = sorted(PROTO.glob("rankshard/v1/*.proto"))
        subprocess.run([sys.executable, PROTOC, *flags, *sources], check=True)
        files = FileDescriptorSet.FromString(Path(output.name).read_bytes()).file
    comments = {}
    for file in files:
        for location in file.source_code_info.location:
            if location.leading_comments and len(location.path) > 1:
                name = ".".join([file.package, *names_along(file, list(location.path))])
                comments[name] = " ".join(location.leading_comments.split())
    return comments


def names_along(node: Any, path: list[int]) -> Iterator[str]:
    """A path alternates a field's number with an index into that field."""
    for number, index in zip(path[::2], path[1::2], strict=True):
        node = getattr(node, node.DESCRIPTOR.fields_by_number[number].name)[index]
        yield node.name


def reference(name: str) -> Json:
    return {"$ref": f"#/components/schemas/{name}"}


def content(schema: Json, media_type: str = "application/json") -> Json:
    return {"content": {media_type: {"schema": schema}}}


class Document:
    def __init__(self) -> None:
        self._comments = read_comments()
        self._schemas: Json = {"Error": ERROR}

    def build(self) -> Json:
        paths: Json = {}
        for route in ROUTES:
            paths.setdefault(route.path, {})[route.verb.lower()] = self._operation(route)
        return {
            "openapi": "3.1.0",
            "info": {
                "title": "rankshard",
                "version": version("rankshard"),
                "description": "The gRPC API in proto3 JSON. Written by scripts/openapi.py.",
            },
            "security": [{"key": []}],
            "paths": paths,
            "components": {
                "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
                "responses": {"Error": {"description": "An error.", **content(reference("Error"))}},
                "schemas": dict(sorted(self._schemas.items())),
            },
        }

    def _operation(self, route: Route) -> Json:
        method = METHODS[route.method]
        role = Role.Name(POLICIES[route.method].role).removeprefix("ROLE_").lower()
        comment = self._comments.get(method.full_name, "")
        in_path = re.findall(r"{(\w+)}", route.path)
        fields = method.input_type.fields_by_name
        others = [field for field in fields.values() if field.name not in in_path]
        parameters = [self._parameter(fields[name], "path") for name in in_path]
        operation: Json = {
            "operationId": method.name,
            "tags": [method.containing_service.name],
            "description": f"{comment} Needs the role {role}.".strip(),
            "parameters": parameters,
        }
        if POLICIES[method.name].keyless is Keyless.ALWAYS:
            operation["description"] += " A season's public top needs no key."
            operation["security"] = [{"key": []}, {}]
        if route.body_field:
            operation["requestBody"] = content(self._field(fields[route.body_field]))
        elif route.has_body:
            operation["requestBody"] = content(self._object(others))
        else:
            parameters += [self._parameter(field, "query") for field in others]
        operation["responses"] = self._responses(route, method)
        if "304" in operation["responses"]:
            parameters.append({"name": "If-None-Match", "in": "header", "schema": TEXT})
        return operation

    def _responses(self, route: Route, method: Any) -> Json:
        reply = self._named(method.output_type)
        responses: Json = {"200": {"description": "The answer.", **content(reply)}}
        if method.server_streaming:
            part = "server-sent event's data" if route.is_watch else "line"
            responses["200"] = {
                "description": f"A stream. The schema is that of each {part}. An error ends it.",
                **content(
                    {"anyOf": [reply, reference("Error")]},
                    "text/event-stream" if route.is_watch else "application/x-ndjson",
                ),
            }
        elif route.is_cacheable:
            responses["200"]["headers"] = {"ETag": {"schema": TEXT}}
            responses["304"] = {"description": "Nothing but as_of differs from that ETag's answer."}
        return responses | {"default": {"$ref": "#/components/responses/Error"}}

    def _parameter(self, field: Any, place: str) -> Json:
        required = {"required": True} if place == "path" else {}
        return {"name": field.name, "in": place, **required, "schema": self._field(field)}

    def _object(self, fields: Any) -> Json:
        properties = {field.name: self._field(field) for field in fields}
        return {"type": "object", "properties": properties, "additionalProperties": False}

    def _field(self, field: Any) -> Json:
        named = field.message_type or field.enum_type
        if field.message_type and named.GetOptions().map_entry:
            return {"type": "object", "additionalProperties": TEXT} | self._description(field)
        schema = self._named(named) if named else SCALARS[field.cpp_type]
        if field.is_repeated:
            schema = {"type": "array", "items": schema}
        return schema | self._description(field)

    def _named(self, kind: Any) -> Json:
        if kind.name in WELL_KNOWN:
            return WELL_KNOWN[kind.name]
        if hasattr(kind, "fields"):
            schema = self._object(kind.fields)
            # Zero values are printed. The other messages go in requests too, and may be partial.
            always = [field for field in kind.fields if not field.has_presence]
            if kind.name.endswith("Response"):
                schema["required"] = [field.name for field in always]
            elif kind.name == "Entry":
                schema["required"] = [field.name for field in always if not field.is_repeated]
        else:
            schema = TEXT | {"enum": [value.name for value in kind.values]}
        self._schemas[kind.name] = schema | self._description(kind)
        return reference(kind.name)

    def _description(self, descriptor: Any) -> Json:
        comment = self._comments.get(descriptor.full_name)
        return {"description": comment} if comment else {}


if __name__ == "__main__":
    print(json.dumps(Document().build(), indent=1))
