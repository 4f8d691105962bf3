"""Credentials from the settings' PEM files, which are read once, at start."""

import ssl
from pathlib import Path

import grpc

from rankshard.errors import InvalidArgument
from rankshard.settings import GatewaySettings, ServerSettings


def public_context(settings: GatewaySettings) -> ssl.SSLContext | None:
    return _load(settings.tls_cert, settings.tls_key) if settings.tls_cert else None


def public_credentials(settings: GatewaySettings) -> grpc.ServerCredentials | None:
    if not public_context(settings):
        return None
    return grpc.ssl_server_credentials([(_read(settings.tls_key), _read(settings.tls_cert))])


def cluster_server_credentials(settings: ServerSettings) -> grpc.ServerCredentials | None:
    if not settings.cluster_cert:
        return None
    authority, key, certificate = _cluster_files(settings)
    return grpc.ssl_server_credentials([(key, certificate)], authority, require_client_auth=True)


def cluster_channel_credentials(settings: ServerSettings) -> grpc.ChannelCredentials | None:
    if not settings.cluster_cert:
        return None
    return grpc.ssl_channel_credentials(*_cluster_files(settings))


def _cluster_files(settings: ServerSettings) -> tuple[bytes, bytes, bytes]:
    context = _load(settings.cluster_cert, settings.cluster_key)
    try:
        context.load_verify_locations(settings.cluster_ca)
    except OSError as error:
        raise InvalidArgument(f"{settings.cluster_ca} is not a PEM certificate: {error}") from None
    return _read(settings.cluster_ca), _read(settings.cluster_key), _read(settings.cluster_cert)


def _load(certificate: str, key: str) -> ssl.SSLContext:
    """Also serves as a check: given a bad pair, gRPC says only that it cannot listen."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        # The empty password keeps OpenSSL from prompting for one.
        context.load_cert_chain(certificate, key, password="")
    except OSError as error:
        raise InvalidArgument(
            f"{certificate} and {key} are not a PEM certificate and its unencrypted key: {error}"
        ) from None
    return context


def _read(file: str) -> bytes:
    return Path(file).read_bytes()
