"""Certificates that are replaced on disk, under servers that keep running."""

import asyncio
import os
import subprocess
from contextlib import suppress
from datetime import UTC, datetime

import pytest
import trustme
from prometheus_client import REGISTRY

from harness.certificates import make_certificates
from harness.servers import HOST, Etcd, free_port, wait_until
from rankshard import Client, DeadlineExceeded, SeasonNotFound, Unavailable
from rankshard.control import open_control
from rankshard.internal.v2 import cluster_pb2
from rankshard.runtime.rpc import tls
from rankshard.runtime.rpc.network import GrpcNetwork
from rankshard.runtime.rpc.server import InternalServer
from rankshard.settings import ServerSettings, ShardSettings
from rankshard.shard.service import ShardService
from rankshard.shard.store import Store
from tests.operations.support import PROGRAMS, answers

SECRET = "sixteen-characters"


@pytest.fixture
def at_once(monkeypatch):
    monkeypatch.setattr("rankshard.runtime.tuning.CERTIFICATE_LOOK_SECONDS", 0)


def test_a_gateway_serves_a_renewed_certificate_on_both_ports(tmp_path):
    files, ports = make_certificates(tmp_path / "tls"), (free_port(), free_port())
    flags = f"--port={ports[0]} --http-port={ports[1]} --public-reads --data={tmp_path}"
    flags += f" --tls-cert={files.server_certificate} --tls-key={files.server_key}"
    command = [PROGRAMS / "rankshard-gateway", *flags.split()]

    def is_trusted():
        client = Client(f"{HOST}:{ports[0]}", "", ca_file=files.authority, timeout=2)
        with client, suppress(Unavailable, DeadlineExceeded):
            url = f"https://{HOST}:{ports[1]}/healthz"
            try:
                client.get_season("absent")
            except SeasonNotFound:
                return answers(url, ca_file=files.authority)
        return False

    with subprocess.Popen(
        command, env=os.environ | {"RANKSHARD_CLUSTER_SECRET": SECRET}
    ) as gateway:
        try:
            wait_until(is_trusted, "the gateway")
            # Under another authority, so that the old certificate is no longer trusted.
            make_certificates(tmp_path / "tls")
            wait_until(is_trusted, "the new certificate")
        finally:
            gateway.kill()


async def test_servers_show_each_other_renewed_certificates(tmp_path, at_once):
    def settings_in(folder):
        files = make_certificates(tmp_path / folder)
        return ShardSettings(
            cluster_secret=SECRET,
            cluster_tls_name="localhost",
            cluster_ca=str(files.authority),
            cluster_cert=str(files.server_certificate),
            cluster_key=str(files.server_key),
        )

    settings = settings_in("shared")
    server, running = InternalServer(settings), GrpcNetwork(settings)
    described = cluster_pb2.DESCRIPTOR.services_by_name["ShardService"]
    server.add_methods(described, ShardService(Store(settings)).methods)
    address = f"{HOST}:{await server.start()}"
    asked = address, cluster_pb2.AuditRequest(), cluster_pb2.AuditResponse, 30
    try:
        await running.call(*asked)
        first = running._channel(address)
        await GrpcNetwork(settings_in("shared")).call(*asked)
        await running.call(*asked)
        assert running._channel(address) is not first
    finally:
        await server.stop(0)


async def test_etcd_is_shown_a_renewed_certificate(tmp_path, at_once):
    files = make_certificates(tmp_path / "tls", mutual=True)
    with Etcd(tmp_path, files) as etcd:
        own = files.authority, files.client_certificate, files.client_key
        named = dict(zip(("etcd_ca", "etcd_cert", "etcd_key"), map(str, own), strict=True))
        store = await open_control(ServerSettings(etcd=etcd.url, **named))
        await store.members()
        etcd.kill()
        make_certificates(tmp_path / "tls", mutual=True)
        await asyncio.to_thread(etcd.start)
        assert await store.members() == []
        await store.close()


def test_the_expiry_follows_the_files_unless_they_are_half_replaced(tmp_path, at_once):
    authority, key, certificate = trustme.CA(), tmp_path / "key", tmp_path / "certificate"

    def expiry():
        name = "rankshard_certificate_expiry_timestamp_seconds"
        return datetime.fromtimestamp(REGISTRY.get_sample_value(name, {"link": "public"}), UTC).year

    old, new = (authority.issue_cert(HOST, not_after=datetime(year, 6, 1)) for year in (2090, 2091))
    old.private_key_pem.write_to_path(key)
    old.cert_chain_pems[0].write_to_path(certificate)
    in_use = tls.Certificates("public", "", str(key), str(certificate))
    new.cert_chain_pems[0].write_to_path(certificate)
    assert (expiry(), in_use.current().certificate) == (2090, old.cert_chain_pems[0].bytes())
    new.private_key_pem.write_to_path(key)
    assert expiry() == 2091
