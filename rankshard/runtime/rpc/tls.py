"""Credentials from the settings' PEM files. Files that are renewed serve each later connection."""

import logging
import math
import ssl
import time
from dataclasses import dataclass, field
from pathlib import Path

import grpc
from prometheus_client import Gauge

from rankshard.errors import InvalidArgument
from rankshard.runtime import tuning
from rankshard.settings import GatewaySettings, ServerSettings

_EXPIRY = Gauge(
    "rankshard_certificate_expiry_timestamp_seconds",
    "When the first of the certificates in use on a link expires, its authorities' included.",
    ["link"],
)
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Pem:
    """The files' contents. Each is None if it was not given."""

    authority: bytes | None
    key: bytes | None = field(repr=False)
    certificate: bytes | None

    def for_channel(self) -> grpc.ChannelCredentials:
        return grpc.ssl_channel_credentials(self.authority, self.key, self.certificate)


class Certificates:
    """Those of one kind of link. Files that are missing or do not match never replace good ones."""

    def __init__(self, link: str, authority: str, key: str, certificate: str) -> None:
        self._link = link
        self._files = authority, key, certificate
        self._pem = self._read()
        self._context = self._load()
        self._expires_at = _first_expiry(self._pem)
        self._looked_at = time.monotonic()
        self._last_fault = ""
        _EXPIRY.labels(link).set_function(self._expiry)

    def current(self) -> Pem:
        """The same object until the files change."""
        if time.monotonic() - self._looked_at > tuning.CERTIFICATE_LOOK_SECONDS:
            self._looked_at = time.monotonic()
            try:
                self._renew()
            except InvalidArgument as error:
                if str(error) != self._last_fault:
                    _log.warning("keeping the %s certificate in use: %s", self._link, error)
                self._last_fault = str(error)
        return self._pem

    def for_grpc_server(self) -> grpc.ServerCredentials:
        """With an authority, it demands a certificate of each client."""

        def configuration() -> grpc.ServerCertificateConfiguration:
            pem = self.current()
            pairs = [(pem.key or b"", pem.certificate or b"")]
            return grpc.ssl_server_certificate_configuration(pairs, pem.authority)

        is_mutual = bool(self._pem.authority)
        return grpc.dynamic_ssl_server_credentials(configuration(), configuration, is_mutual)

    def for_http_server(self) -> ssl.SSLContext:
        def at_handshake(connection: ssl.SSLSocket | ssl.SSLObject, *_: object) -> None:
            self.current()
            connection.context = self._context

        listening = self._load()
        listening.sni_callback = at_handshake
        return listening

    def _expiry(self) -> float:
        self.current()
        return self._expires_at

    def _renew(self) -> None:
        if (pem := self._read()) != self._pem:
            context = self._load()
            # What was checked must be what was read.
            if self._read() == pem:
                self._expires_at, self._context, self._pem = _first_expiry(pem), context, pem
                _log.info("took up the renewed %s certificate", self._link)

    def _read(self) -> Pem:
        try:
            return Pem(*(Path(file).read_bytes() if file else None for file in self._files))
        except OSError as error:
            raise InvalidArgument(f"cannot read {error.filename}: {error.strerror}") from None

    def _load(self) -> ssl.SSLContext:
        """Also serves as a check: given a bad pair, gRPC says only that it cannot listen."""
        authority, key, certificate = self._files
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        try:
            if certificate:
                # The empty password keeps OpenSSL from prompting for one.
                context.load_cert_chain(certificate, key, password="")
        except OSError as error:
            raise InvalidArgument(
                f"{certificate} and {key} are not a PEM certificate and its unencrypted key: "
                f"{error}"
            ) from None
        try:
            if authority:
                context.load_verify_locations(authority)
        except OSError as error:
            raise InvalidArgument(f"{authority} is not a PEM certificate: {error}") from None
        return context


def public_certificates(settings: GatewaySettings) -> Certificates | None:
    if not settings.tls_cert:
        return None
    return Certificates("public", "", settings.tls_key, settings.tls_cert)


def cluster_certificates(settings: ServerSettings) -> Certificates | None:
    if not settings.cluster_cert:
        return None
    return Certificates("cluster", settings.cluster_ca, settings.cluster_key, settings.cluster_cert)


def _first_expiry(pem: Pem) -> float:
    # Imported here, so that a server with no TLS starts without it.
    from cryptography.x509 import load_pem_x509_certificates

    def times(text: bytes | None) -> list[float]:
        try:
            found = load_pem_x509_certificates(text) if text else []
        except ValueError as error:
            raise InvalidArgument(f"a certificate cannot be read: {error}") from None
        return [each.not_valid_after_utc.timestamp() for each in found]

    # A file of authorities may still hold one that is no longer needed.
    return min([*times(pem.certificate), max(times(pem.authority), default=math.inf)])
