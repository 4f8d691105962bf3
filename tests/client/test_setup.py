"""How a client finds its gateway, and what it needs to run."""

import inspect
import subprocess
import sys
import time

import grpc
import pytest

from harness.certificates import make_certificates
from rankshard import AsyncClient, Client, InvalidArgument, Unavailable
from rankshard.client.ids import new_id
from rankshard.client.target import default_data_folder, find_target
from rankshard.v1.operations_pb2 import GetStatusRequest, GetStatusResponse
from tests.client.scripted import ScriptedGateway


def found(address=None, key=None):
    target = find_target(address, key, None, None)
    return target.address, target.key


def test_arguments_come_before_variables_and_those_before_the_data_folder(monkeypatch, tmp_path):
    (tmp_path / "client.env").write_text("RANKSHARD_ADDRESS=127.0.0.1:1\nRANKSHARD_KEY=file\n")
    assert found() == ("127.0.0.1:1", "file")
    monkeypatch.setenv("RANKSHARD_READ_KEY", "variable")
    assert found() == ("127.0.0.1:1", "variable")
    monkeypatch.setenv("RANKSHARD_ADDRESS", "127.0.0.1:2")
    assert found() == ("127.0.0.1:2", "variable")
    assert found("127.0.0.1:3", "argument") == ("127.0.0.1:3", "argument")


def test_the_local_admin_key_is_not_shown_to_another_gateway(tmp_path):
    (tmp_path / "client.env").write_text("RANKSHARD_ADDRESS=127.0.0.1:1\nRANKSHARD_KEY=file\n")
    assert found("127.0.0.1:2") == ("127.0.0.1:2", "")


def test_the_default_data_folder(monkeypatch, tmp_path):
    assert default_data_folder() == tmp_path
    monkeypatch.delenv("RANKSHARD_DATA")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "xdg"))
    assert default_data_folder() == tmp_path / "xdg/rankshard"
    monkeypatch.delenv("XDG_DATA_HOME")
    monkeypatch.setenv("HOME", str(tmp_path))
    assert default_data_folder() == tmp_path / ".local/share/rankshard"


def test_a_missing_or_mistaken_address_says_what_to_do():
    with pytest.raises(Unavailable, match="rankshard up"):
        Client()
    with pytest.raises(InvalidArgument, match="HOST:PORT"):
        found("http://127.0.0.1:7480")


async def test_tls_trusts_the_given_authority_and_no_other(tmp_path):
    ours, theirs = make_certificates(tmp_path / "ours"), make_certificates(tmp_path / "theirs")
    pair = ours.server_key.read_bytes(), ours.server_certificate.read_bytes()
    with ScriptedGateway(grpc.ssl_server_credentials([pair])) as gateway:
        gateway.script(GetStatusRequest, [GetStatusResponse(healthy=True)])
        with Client(gateway.address, "one", ca_file=ours.authority) as client:
            assert client.status().healthy
        async with AsyncClient(gateway.address, "two", ca_file=ours.authority) as client:
            assert (await client.status()).healthy
        with (
            Client(gateway.address, "three", ca_file=theirs.authority, timeout=0.3) as client,
            pytest.raises(Unavailable),
        ):
            client.status()
    assert gateway.authorizations == ["Bearer one", "Bearer two"]


def test_neither_client_has_a_call_that_the_other_lacks():
    def calls(kind):
        return {name for name, _ in inspect.getmembers(kind) if not name.startswith("_")}

    assert calls(Client) == calls(AsyncClient)


def test_ids_rise_while_a_coarse_clock_stands_still(monkeypatch):
    now = time.time_ns()
    monkeypatch.setattr(time, "time_ns", lambda: now)
    ids = [new_id() for _ in range(100)]
    assert ids == sorted(ids)


def test_the_client_loads_no_server_code():
    program = "import sys, rankshard; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    ours = {name.split(".")[1] for name in modules if name.startswith("rankshard.")}
    shared = {"batching", "errors", "keepalive", "limits", "score_formats", "services", "trailers"}
    assert ours == {"client", "v1", *shared}
    assert "numpy" not in modules
