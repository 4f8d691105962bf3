"""A real gRPC server that follows a script, for faults that a cluster cannot be made to time."""

from concurrent.futures import ThreadPoolExecutor

import grpc
from google.protobuf.any_pb2 import Any
from google.rpc import code_pb2, error_details_pb2, status_pb2
from grpc_status import rpc_status

from rankshard.errors import ERROR_DOMAIN, RankshardError


class ScriptedGateway:
    def __init__(self, credentials=None):
        self.requests = []
        self.authorizations = []
        self._server = grpc.server(ThreadPoolExecutor(8))
        if credentials:
            port = self._server.add_secure_port("127.0.0.1:0", credentials)
        else:
            port = self._server.add_insecure_port("127.0.0.1:0")
        self.address = f"127.0.0.1:{port}"

    def __enter__(self):
        self._server.start()
        return self

    def __exit__(self, *_):
        self._server.stop(0).wait()

    def script(self, request_type, *attempts):
        """Each attempt lists one call's steps: messages to send, and perhaps an error to end with.

        A step may also be a function of the request. The last attempt serves all later calls.
        """
        remaining = list(attempts)

        def serve(request, context):
            self.requests.append(request)
            self.authorizations.append(dict(context.invocation_metadata()).get("authorization"))
            for step in remaining.pop(0) if len(remaining) > 1 else remaining[0]:
                step = step(request) if callable(step) else step
                if isinstance(step, RankshardError):
                    context.abort_with_status(_status(step))
                yield step

        (method,) = [
            method
            for service in request_type.DESCRIPTOR.file.services_by_name.values()
            for method in service.methods
            if method.input_type is request_type.DESCRIPTOR
        ]
        handler = grpc.unary_stream_rpc_method_handler(
            serve, request_type.FromString, lambda message: message.SerializeToString()
        )
        service = method.containing_service.full_name
        self._server.add_generic_rpc_handlers(
            [grpc.method_handlers_generic_handler(service, {method.name: handler})]
        )


def _status(error):
    detail = Any()
    detail.Pack(
        error_details_pb2.ErrorInfo(
            reason=error.reason, domain=ERROR_DOMAIN, metadata=error.metadata
        )
    )
    code = code_pb2.Code.Value(error.code)
    return rpc_status.to_status(status_pb2.Status(code=code, message=str(error), details=[detail]))
