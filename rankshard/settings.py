"""The servers' settings. Each field is a flag (`--epoch-seconds`) and a variable
(`RANKSHARD_EPOCH_SECONDS`), and is checked at start."""

import argparse
import ipaddress
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, NoReturn, Self, TypeVar

from rankshard.errors import InvalidArgument, without_secrets
from rankshard.limits import MAX_MESSAGE_BYTES, STALE_AFTER_SECONDS

Value = TypeVar("Value")

LEDGER_FILE = "ledger.db"
# Left in the data folder by `rankshard ledger move`.
MOVED_FILE = "ledger.moved"


def setting(
    default: Value, description: str, *, is_secret: bool = False, may_be_zero: bool = False
) -> Value:
    metadata = {"description": description, "may_be_zero": may_be_zero}
    return field(default=default, repr=not is_secret, metadata=metadata)


def variable_name(setting_name: str) -> str:
    return f"RANKSHARD_{setting_name.upper()}"


def flag_name(setting_name: str) -> str:
    return "--" + setting_name.replace("_", "-")


def split_address(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    if not host or not port.isdecimal() or int(port) > 65535:
        raise InvalidArgument(f"{address!r} is not HOST:PORT")
    return host.strip("[]"), int(port)


@dataclass(frozen=True)
class ServerSettings:
    name: str = setting("", "This server's name, unique in the cluster. Its address by default.")
    host: str = setting("127.0.0.1", "The address to listen on.")
    port: int = setting(0, "The gRPC port. 0 picks a free one.")
    allow_plain_text: bool = setting(False, "Listen beyond loopback with no TLS.")
    metrics_address: str = setting(
        "", "HOST:PORT for /metrics, /livez and /readyz, in plain HTTP. Port 0 picks a free one."
    )
    data: str = setting("", "The folder of the SQLite ledger and control store.")
    etcd: str = setting("", "etcd URLs, separated by commas, in place of the SQLite control store.")
    etcd_prefix: str = setting("/rankshard", "Where this cluster keeps its keys in etcd.")
    etcd_ca: str = setting("", "The file of the authority that signed etcd's certificate.")
    etcd_cert: str = setting("", "The file of the certificate to show to etcd.")
    etcd_key: str = setting("", "The file of that certificate's key.")
    cluster_secret: str = setting(
        "", "What the servers show each other; 16 characters or more.", is_secret=True
    )
    cluster_ca: str = setting("", "The file of the authority that signs the servers' certificates.")
    cluster_cert: str = setting("", "The file of the certificate for mutual TLS between servers.")
    cluster_key: str = setting("", "The file of that certificate's key.")
    cluster_tls_name: str = setting(
        "rankshard-cluster", "The DNS name in that certificate, whatever a server's address."
    )
    exit_with_stdin: bool = setting(False, "Exit when standard input closes, as under `up`.")
    beat_on_stdout: bool = setting(False, "Write a byte there each second, for `up` to watch.")

    def check(self) -> None:
        if len(self.cluster_secret) < 16:
            raise InvalidArgument("set RANKSHARD_CLUSTER_SECRET to 16 characters or more")
        if not (self.cluster_secret.isascii() and self.cluster_secret.isprintable()):
            raise InvalidArgument("RANKSHARD_CLUSTER_SECRET must be printable ASCII, on one line")
        if not self.data and not self.etcd:
            raise InvalidArgument("give --etcd, or --data for the SQLite control store")
        if self.metrics_address:
            split_address(self.metrics_address)
        self._check_files("cluster_ca", "cluster_cert", "cluster_key")
        self._check_files("etcd_cert", "etcd_key")
        self._check_files("etcd_ca")
        self._check_listener()
        self._check_numbers()

    def _check_listener(self) -> None:
        self._check_encrypted("cluster_cert")

    def _check_encrypted(self, certificate: str) -> None:
        if not (getattr(self, certificate) or self.allow_plain_text or _is_loopback(self.host)):
            raise InvalidArgument(
                f"{self.host} is beyond loopback and traffic is not encrypted; give "
                f"{flag_name(certificate)}, or --allow-plain-text if you trust the network"
            )

    def _check_files(self, *names: str) -> None:
        files = {flag_name(name): getattr(self, name) for name in names}
        if not any(files.values()):
            return
        if not all(files.values()):
            raise InvalidArgument(f"give all of {', '.join(files)}, or none")
        for flag, file in files.items():
            try:
                Path(file).open("rb").close()
            except OSError as error:
                # Not the value, which may be a key given in place of its file's name.
                raise InvalidArgument(f"cannot read the file of {flag}: {error.strerror}") from None

    def _check_numbers(self) -> None:
        for option in fields(self):
            value = getattr(self, option.name)
            if option.type not in (int, float):
                continue
            if option.name.endswith("port"):
                if not 0 <= value <= 65535:
                    raise InvalidArgument(f"{flag_name(option.name)} must be from 0 to 65535")
            elif not math.isfinite(value):
                raise InvalidArgument(f"{flag_name(option.name)} must be finite")
            elif value < 0 or (value == 0 and not option.metadata["may_be_zero"]):
                lowest = "0 or more" if option.metadata["may_be_zero"] else "above 0"
                raise InvalidArgument(f"{flag_name(option.name)} must be {lowest}")

    @classmethod
    def parse(cls, program: str, arguments: Sequence[str] | None = None) -> Self:
        parser = _Parser(prog=program, description=cls.__doc__)
        for option in fields(cls):
            how: dict[str, Any] = {"type": option.type}
            if option.type is bool:
                how = {"type": _truth, "nargs": "?", "const": True}
            parser.add_argument(
                flag_name(option.name),
                action=_Once,
                default=os.environ.get(variable_name(option.name), option.default),
                help=f"{option.metadata['description']} [{variable_name(option.name)}]",
                **how,
            )
        settings = cls(**vars(parser.parse_args(arguments)))
        try:
            settings.check()
        except InvalidArgument as error:
            parser.error(str(error))
        return settings


@dataclass(frozen=True)
class LedgerUserSettings(ServerSettings):
    ledger: str = setting(
        "",
        "PostgreSQL URLs, separated by spaces, in place of the SQLite ledger. Only ever append.",
        is_secret=True,
    )

    def check(self) -> None:
        super().check()
        if not self.data and not self.ledger:
            raise InvalidArgument("give --ledger, or --data for the SQLite ledger")
        if not self.ledger and (Path(self.data) / MOVED_FILE).exists():
            raise InvalidArgument(
                f"the ledger in {self.data} has moved to PostgreSQL; give --ledger"
            )


@dataclass(frozen=True)
class ShardSettings(ServerSettings):
    """A shard: it holds pieces of boards in memory."""

    advertise_host: str = setting("", "Where other servers reach this one. --host by default.")
    lease_seconds: int = setting(3, "How long a silent shard still counts as alive.")
    drain_seconds: float = setting(120.0, "How long a stopping shard waits to hand its pieces on.")
    min_history_seconds: float = setting(30.0, "How long a replaced version is always readable.")
    history_seconds: float = setting(300.0, "How long it is readable while memory allows.")
    history_megabytes: int = setting(256, "Past the minimum, old versions must fit in this.")

    def check(self) -> None:
        super().check()
        _check_reachable(self.advertise_host or self.host)
        if self.min_history_seconds > self.history_seconds:
            raise InvalidArgument("--min-history-seconds must not be above --history-seconds")


@dataclass(frozen=True)
class CoordinatorSettings(LedgerUserSettings):
    """A coordinator: the one that leads publishes new versions, and the others stand by."""

    advertise_host: str = setting("", "Where other servers reach this one. --host by default.")
    lease_seconds: int = setting(3, "How long a silent leader keeps the lead.")
    replicas: int = setting(1, "How many shards hold each piece.")
    epoch_seconds: float = setting(0.5, "The time between versions of a season that is changing.")
    epoch_changes: int = setting(250_000, "The most changes in one epoch; a backlog takes several.")
    history_seconds: float = setting(300.0, "How long replaced manifests are kept.")
    piece_members: int = setting(8_000_000, "A piece with more members than this is split.")
    min_piece_members: int = setting(10_000, "No split makes pieces smaller than this.")
    hot_changes_per_second: int = setting(100_000, "A piece that changes faster is split.")
    hot_busy_share: float = setting(0.5, "A piece that takes more of a core than this is split.")
    cold_seconds: float = setting(60.0, "How long pieces stay as they are before they may merge.")
    idle_seconds: float = setting(300.0, "How long an unread FINAL revision stays loaded.")

    def check(self) -> None:
        super().check()
        _check_reachable(self.advertise_host or self.host)
        if self.epoch_seconds > STALE_AFTER_SECONDS / 2:
            raise InvalidArgument(f"--epoch-seconds must be at most {STALE_AFTER_SECONDS / 2}")
        for name in ("lease_seconds", "history_seconds", "idle_seconds"):
            if getattr(self, name) < self.epoch_seconds:
                raise InvalidArgument(f"{flag_name(name)} must not be below --epoch-seconds")
        if self.piece_members < 2 * self.min_piece_members:
            raise InvalidArgument("--piece-members must be at least twice --min-piece-members")


@dataclass(frozen=True)
class GatewaySettings(LedgerUserSettings):
    """A gateway: it serves the public API over gRPC and HTTP."""

    port: int = setting(7440, "The gRPC port. 0 picks a free one.")
    http_port: int = setting(7480, "The HTTP port. 0 picks a free one.")
    tls_cert: str = setting("", "The file of the certificate chain for the gRPC and HTTP ports.")
    tls_key: str = setting("", "The file of that certificate's key.")
    public_reads: bool = setting(
        False, "Answer reads of a board that carry no key. Exports and lists always need one."
    )
    partitions: int = setting(2, "A new season's partitions in each PostgreSQL database.")
    max_calls: int = setting(2_000, "Calls in progress beyond which more are shed.")
    max_request_megabytes: int = setting(256, "The same limit, on the size of their requests.")
    connection_seconds: int = setting(
        300, "The age at which a gRPC connection is asked to reconnect, which spreads the load."
    )
    linger_seconds: float = setting(
        0.0, "How long a stopping gateway still serves, while not ready.", may_be_zero=True
    )

    def check(self) -> None:
        super().check()
        if self.port and self.port == self.http_port:
            raise InvalidArgument("--port and --http-port must differ")
        if self.max_request_megabytes * 2**20 < MAX_MESSAGE_BYTES:
            raise InvalidArgument(
                f"--max-request-megabytes must be at least {MAX_MESSAGE_BYTES // 2**20}, "
                "the size of the largest request"
            )
        if self.connection_seconds > 86_400:
            raise InvalidArgument("--connection-seconds must be at most 86400")
        # gRPC cancels the calls that are still queued when it stops, so every connection must have
        # left by then. It varies a connection's age by a tenth.
        if 0 < self.linger_seconds <= 1.1 * self.connection_seconds:
            raise InvalidArgument("--linger-seconds must be over 1.1 times --connection-seconds")

    def _check_listener(self) -> None:
        self._check_files("tls_cert", "tls_key")
        self._check_encrypted("tls_cert")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(without_secrets(message))


class _Once(argparse.Action):
    _is_given = False

    def __call__(self, parser: Any, namespace: Any, value: Any, flag: str | None = None) -> None:
        if self._is_given:
            parser.error(f"{flag} is given twice")
        self._is_given = True
        setattr(namespace, self.dest, value)


def _check_reachable(host: str) -> None:
    if host in ("0.0.0.0", "::"):
        raise InvalidArgument(f"other servers cannot reach {host}; give --advertise-host")


def _truth(text: str) -> bool:
    if text.lower() not in ("1", "true", "0", "false", ""):
        raise argparse.ArgumentTypeError(f"{text!r} is neither true nor false")
    return text.lower() in ("1", "true")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
