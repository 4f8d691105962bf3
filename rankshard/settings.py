"""The servers' settings. Each field is a flag (`--epoch-seconds`) and a variable
(`RANKSHARD_EPOCH_SECONDS`), and is checked at start."""

import argparse
import ipaddress
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Self, TypeVar

from rankshard.errors import InvalidArgument
from rankshard.limits import STALE_AFTER_SECONDS

Value = TypeVar("Value")


def setting(default: Value, description: str) -> Value:
    return field(default=default, metadata={"description": description})


def variable_name(setting_name: str) -> str:
    return f"RANKSHARD_{setting_name.upper()}"


@dataclass(frozen=True)
class ServerSettings:
    name: str = setting("", "This server's name, unique in the cluster. Its address by default.")
    host: str = setting("127.0.0.1", "The address to listen on.")
    port: int = setting(0, "The gRPC port. 0 picks a free one.")
    allow_plain_text: bool = setting(False, "Listen beyond loopback, on a network that you trust.")
    data: str = setting("", "The folder of the SQLite ledger and control store.")
    etcd: str = setting("", "etcd URLs, separated by commas, in place of the SQLite control store.")
    etcd_prefix: str = setting("/rankshard", "Where this cluster keeps its keys in etcd.")
    etcd_ca: str = setting("", "The file of the authority that signed etcd's certificate.")
    etcd_cert: str = setting("", "The file of the certificate to show to etcd.")
    etcd_key: str = setting("", "The file of that certificate's key.")
    cluster_secret: str = setting("", "What the servers show each other; 16 characters or more.")
    exit_with_stdin: bool = setting(False, "Exit when standard input closes, as under `up`.")

    def check(self) -> None:
        if len(self.cluster_secret) < 16:
            raise InvalidArgument("set RANKSHARD_CLUSTER_SECRET to 16 characters or more")
        if not self.data and not self.etcd:
            raise InvalidArgument("give --etcd, or --data for the SQLite control store")
        if not self.allow_plain_text and not _is_loopback(self.host):
            raise InvalidArgument(
                f"{self.host} is beyond loopback and traffic is not encrypted; "
                "give --allow-plain-text if you trust the network"
            )
        for option in fields(self):
            value = getattr(self, option.name)
            if option.type not in (int, float):
                continue
            if option.name.endswith("port"):
                if not 0 <= value <= 65535:
                    raise InvalidArgument(f"{_flag(option.name)} must be from 0 to 65535")
            elif not value > 0:
                raise InvalidArgument(f"{_flag(option.name)} must be above 0")

    @classmethod
    def parse(cls, program: str, arguments: Sequence[str] | None = None) -> Self:
        parser = argparse.ArgumentParser(prog=program, description=cls.__doc__)
        for option in fields(cls):
            how: dict[str, Any] = {"type": option.type}
            if option.type is bool:
                how = {"type": _truth, "nargs": "?", "const": True}
            parser.add_argument(
                _flag(option.name),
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
        "", "PostgreSQL URLs, separated by spaces, in place of the SQLite ledger. Only ever append."
    )

    def check(self) -> None:
        super().check()
        if not self.data and not self.ledger:
            raise InvalidArgument("give --ledger, or --data for the SQLite ledger")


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
    piece_members: int = setting(4_000_000, "A piece with more members than this is split.")
    min_piece_members: int = setting(10_000, "No split makes pieces smaller than this.")
    hot_changes_per_second: int = setting(100_000, "A piece that changes faster is split.")
    hot_busy_share: float = setting(0.5, "A piece that takes more of a core than this is split.")
    cold_seconds: float = setting(60.0, "How long pieces stay as they are before they may merge.")
    idle_seconds: float = setting(300.0, "How long an unread FINAL revision stays loaded.")

    def check(self) -> None:
        super().check()
        if self.epoch_seconds > STALE_AFTER_SECONDS / 2:
            raise InvalidArgument(f"--epoch-seconds must be at most {STALE_AFTER_SECONDS / 2}")
        if self.piece_members < 2 * self.min_piece_members:
            raise InvalidArgument("--piece-members must be at least twice --min-piece-members")


@dataclass(frozen=True)
class GatewaySettings(LedgerUserSettings):
    """A gateway: it serves the public API over gRPC and HTTP."""

    port: int = setting(7440, "The gRPC port. 0 picks a free one.")
    http_port: int = setting(7480, "The HTTP port. 0 picks a free one.")
    public_reads: bool = setting(False, "Answer reads that carry no key.")
    partitions: int = setting(2, "A new season's partitions in each PostgreSQL database.")
    max_calls: int = setting(2_000, "Calls in progress beyond which more are shed.")


def _flag(setting_name: str) -> str:
    return "--" + setting_name.replace("_", "-")


def _truth(text: str) -> bool:
    if text.lower() not in ("1", "true", "0", "false", ""):
        raise argparse.ArgumentTypeError(f"{text!r} is neither true nor false")
    return text.lower() in ("1", "true")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
