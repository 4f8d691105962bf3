"""Calls to whichever member of an etcd cluster answers first."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from typing import Any, Self
from urllib.parse import urlsplit

import grpc
from grpc.aio import AioRpcError
from pyetcd import etcdrpc

from rankshard.control import tuning
from rankshard.errors import ControlUnavailable, InvalidArgument
from rankshard.keepalive import KEEPALIVE_IN_CALLS
from rankshard.runtime.rpc.tls import Certificates
from rankshard.settings import ServerSettings

DEFAULT_PORT = 2379

_CHANNEL_OPTIONS = (
    ("grpc.max_receive_message_length", -1),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 500),
    ("grpc.dns_min_time_between_resolutions_ms", 1_000),
    *KEEPALIVE_IN_CALLS,
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.enable_http_proxy", 0),
)
# A member that has no leader then refuses at once, rather than holding the call.
_METADATA = (("hasleader", "true"),)
_VERDICTS = (
    grpc.StatusCode.OUT_OF_RANGE,
    grpc.StatusCode.INVALID_ARGUMENT,
    grpc.StatusCode.UNAUTHENTICATED,
)


class LeaseGone(ControlUnavailable):
    """The request named a lease that has expired."""


class RevisionGone(ControlUnavailable):
    """The request named a revision that is compacted, or that the store has not reached."""


class OutOfSpace(ControlUnavailable):
    """etcd has reached its quota."""


class Forbidden(ControlUnavailable):
    """etcd has roles, and ours does not allow the request."""


class Endpoint:
    def __init__(self, target: str, certificates: Certificates | None) -> None:
        self.target = target
        self._certificates = certificates
        self._open()

    def renewed(self) -> Self:
        """With a new channel, if the certificates have changed."""
        if self._certificates and self._certificates.current() is not self._pem:
            self._open()
        return self

    def _open(self) -> None:
        self._pem = self._certificates.current() if self._certificates else None
        self.channel = (
            grpc.aio.secure_channel(self.target, self._pem.for_channel(), _CHANNEL_OPTIONS)
            if self._pem
            else grpc.aio.insecure_channel(self.target, _CHANNEL_OPTIONS)
        )
        self.keys = etcdrpc.KVStub(self.channel)
        self.leases = etcdrpc.LeaseStub(self.channel)
        self.watches = etcdrpc.WatchStub(self.channel)


class Endpoints:
    """A request may reach etcd several times, and late, so each must be safe to repeat."""

    def __init__(self, endpoints: Sequence[Endpoint]) -> None:
        self._endpoints = endpoints
        self._preferred = 0
        self._closed = False

    @classmethod
    def from_settings(cls, settings: ServerSettings) -> Self:
        # Before any part of a URL can be quoted.
        if "@" in settings.etcd:
            raise InvalidArgument("--etcd takes no password: use --etcd-cert and --etcd-key")
        urls = [url.strip() for url in settings.etcd.split(",") if url.strip()]
        if not urls:
            raise InvalidArgument("--etcd names no URL")
        targets = [_target(url, settings) for url in urls]
        certificates = _certificates(settings) if any(is_tls for _, is_tls in targets) else None
        return cls([Endpoint(each, certificates if is_tls else None) for each, is_tls in targets])

    async def transact(self, request: Any) -> Any:
        return await self._ask(lambda to: to.keys.Txn(request, metadata=_METADATA))

    async def read_range(self, request: Any) -> Any:
        return await self._ask(lambda to: to.keys.Range(request, metadata=_METADATA))

    async def compact(self, revision: int) -> None:
        request = etcdrpc.CompactionRequest(revision=revision)
        await self._ask(lambda to: to.keys.Compact(request, metadata=_METADATA))

    async def grant_lease(self, ttl_seconds: int) -> int:
        # etcd picks the id. Were it ours, a late copy could bring an expired lease back.
        request = etcdrpc.LeaseGrantRequest(TTL=ttl_seconds)
        return int((await self._ask(lambda to: to.leases.LeaseGrant(request))).ID)

    async def revoke_lease(self, lease: int) -> None:
        await self._ask(lambda to: to.leases.LeaseRevoke(etcdrpc.LeaseRevokeRequest(ID=lease)))

    async def renew_lease(self, lease: int) -> bool:
        async def renew(endpoint: Endpoint) -> bool:
            request = etcdrpc.LeaseKeepAliveRequest(ID=lease)
            call = endpoint.leases.LeaseKeepAlive(iter([request]), metadata=_METADATA)
            try:
                return [answer.TTL > 0 async for answer in call] == [True]
            finally:
                call.cancel()

        return bool(await self._ask(renew))

    @asynccontextmanager
    async def watch(self, key: bytes) -> AsyncIterator[asyncio.Event]:
        """An event that is set when the watch begins, and at each write. It may never be set."""
        stirred = asyncio.Event()

        async def follow() -> None:
            request = etcdrpc.WatchRequest(create_request=etcdrpc.WatchCreateRequest(key=key))
            call = self._endpoints[self._preferred].watches.Watch(iter([request]))
            try:
                async for _ in call:
                    stirred.set()
            finally:
                call.cancel()

        follower = asyncio.create_task(follow())
        try:
            yield stirred
        finally:
            _abandon(follower)

    async def close(self) -> None:
        self._closed = True
        for endpoint in self._endpoints:
            await endpoint.channel.close()

    async def _ask(self, call: Callable[[Endpoint], Awaitable[Any]]) -> Any:
        """Goes round the members until one answers, leaving earlier attempts to run on.

        A silent member is asked again in its turn: what it forwarded to a dead leader is lost.
        """
        loop = asyncio.get_running_loop()
        deadline = loop.time() + tuning.CALL_SECONDS
        attempts: dict[asyncio.Future[Any], int] = {}
        faults: dict[str, str] = {}
        index = self._preferred
        try:
            while not self._closed and loop.time() < deadline:
                if len(self._endpoints) > 1 or not attempts:
                    attempts[asyncio.ensure_future(call(self._endpoints[index].renewed()))] = index
                    index = (index + 1) % len(self._endpoints)
                finished, _ = await asyncio.wait(
                    attempts, timeout=tuning.PATIENCE_SECONDS, return_when=asyncio.FIRST_COMPLETED
                )
                for attempt in finished:
                    asked = attempts.pop(attempt)
                    if attempt.cancelled():
                        continue
                    try:
                        answer = attempt.result()
                    except AioRpcError as error:
                        _raise_if_final(error)
                        faults[self._endpoints[asked].target] = error.details() or "failed"
                    else:
                        self._preferred = asked
                        return answer
                if finished:
                    await asyncio.sleep(tuning.RETRY_SECONDS)
        finally:
            for attempt in attempts:
                _abandon(attempt)
        if self._closed:
            raise ControlUnavailable("the control store is closed")
        reasons = (f"{to.target}: {faults.get(to.target, 'silent')}" for to in self._endpoints)
        raise ControlUnavailable(f"etcd did not answer ({'; '.join(reasons)})")


def _abandon(attempt: asyncio.Future[Any]) -> None:
    attempt.cancel()
    # Collects a failure that came first, which asyncio would otherwise log.
    attempt.add_done_callback(lambda done: done.cancelled() or done.exception())


def _raise_if_final(error: AioRpcError) -> None:
    """Raises if any other member would say the same."""
    details = error.details() or ""
    if "database space exceeded" in details:
        raise OutOfSpace(
            "etcd is out of space (NOSPACE): compact and defragment it, run 'etcdctl alarm "
            "disarm', and start it with --auto-compaction-retention"
        ) from error
    if error.code() is grpc.StatusCode.NOT_FOUND:
        raise LeaseGone("the lease has expired") from error
    if error.code() is grpc.StatusCode.OUT_OF_RANGE and "revision" in details:
        raise RevisionGone(details) from error
    if error.code() is grpc.StatusCode.PERMISSION_DENIED:
        raise Forbidden(f"etcd refused the request: {details}") from error
    if error.code() in _VERDICTS or "larger than max" in details:
        raise ControlUnavailable(f"etcd refused the request: {details}") from error


def _target(url: str, settings: ServerSettings) -> tuple[str, bool]:
    """HOST:PORT, and whether it takes TLS."""
    has_tls_files = bool(settings.etcd_ca or settings.etcd_cert or settings.etcd_key)
    try:
        parts = urlsplit(url if "://" in url else f"{'https' if has_tls_files else 'http'}://{url}")
        port = parts.port
    except ValueError as error:
        raise InvalidArgument(f"--etcd has a malformed URL: {error}") from error
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.path.strip("/"):
        raise InvalidArgument(f"--etcd: {url!r} is not like http://host:2379 or https://host:2379")
    if parts.scheme == "http" and has_tls_files:
        raise InvalidArgument(f"--etcd: {url!r} must start with https:// to use the certificates")
    host = f"[{parts.hostname}]" if ":" in parts.hostname else parts.hostname
    return f"{host}:{port or DEFAULT_PORT}", parts.scheme == "https"


def _certificates(settings: ServerSettings) -> Certificates:
    if bool(settings.etcd_cert) != bool(settings.etcd_key):
        raise InvalidArgument("give both --etcd-cert and --etcd-key, or neither")
    return Certificates("etcd", settings.etcd_ca, settings.etcd_key, settings.etcd_cert)
