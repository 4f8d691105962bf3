"""Both overlays before a real kube-apiserver, and what it cannot see of them."""

import json
import os
import secrets

import pytest

from harness.certificates import make_certificates
from harness.servers import HOST, Etcd, Server, find_program
from rankshard.settings import CoordinatorSettings, GatewaySettings, ShardSettings
from tests.k8s.pods import Pod, secret_values
from tests.operations.support import (
    K8S,
    answers,
    fetch,
    render,
    trial_secrets,
    workloads,
)

OVERLAYS = ["trial", "production"]


class ApiServer(Server):
    def __init__(self, folder, etcd):
        super().__init__(folder)
        self._etcd, self._tls = etcd, make_certificates(self.folder)
        self._options = {"key": secrets.token_hex(16), "ca_file": self._tls.authority}
        (self.folder / "tokens").write_text(f"{self._options['key']},test,1,system:masters\n")

    def create(self, thing, query=""):
        version, kind = thing["apiVersion"], thing["kind"].lower()
        path = f"apis/{version}" if "/" in version else f"api/{version}"
        if namespace := thing["metadata"].get("namespace"):
            path += f"/namespaces/{namespace}"
        plural = kind.removesuffix("y") + ("ies" if kind.endswith("y") else "s")
        url = f"https://{HOST}:{self.port}/{path}/{plural}?fieldValidation=Strict{query}"
        headers = {"Content-Type": "application/json"}
        return fetch(url, "POST", json.dumps(thing), headers=headers, **self._options)

    def _command(self):
        flags = {
            "etcd-servers": self._etcd.url,
            "bind-address": HOST,
            "advertise-address": HOST,
            "endpoint-reconciler-type": "none",
            "secure-port": self.port,
            "tls-cert-file": self._tls.server_certificate,
            "tls-private-key-file": self._tls.server_key,
            "token-auth-file": self.folder / "tokens",
            "service-account-issuer": f"https://{HOST}",
            "service-account-key-file": self._tls.client_key,
            "service-account-signing-key-file": self._tls.client_key,
            "service-cluster-ip-range": "10.96.0.0/24",
        }
        return [find_program("kube-apiserver"), *(f"--{f}={value}" for f, value in flags.items())]

    def _answers(self):
        return answers(f"https://{HOST}:{self.port}/readyz", **self._options)


@pytest.fixture(scope="class")
def api_server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kubernetes")
    with Etcd(folder) as etcd:
        server = ApiServer(folder, etcd)
        server.start()
        yield server
        server.kill()


def pod_of(workload):
    """No controller runs here, and pod security is enforced on pods alone."""
    spec = workload["spec"]["template"]["spec"]
    claims = [
        {"name": claim["metadata"]["name"], "persistentVolumeClaim": {"claimName": "any"}}
        for claim in workload["spec"].get("volumeClaimTemplates", ())
    ]
    spec = spec | {"volumes": spec["volumes"] + claims}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": workload["metadata"], "spec": spec}


class TestApiServer:
    @pytest.mark.parametrize("overlay", OVERLAYS)
    def test_it_accepts_every_object_and_pod_as_restricted(self, api_server, overlay, tmp_path):
        objects = render(overlay) + trial_secrets(tmp_path / "ca.crt")
        for thing in objects:
            # The two overlays share one server.
            thing["metadata"]["name" if thing["kind"] == "Namespace" else "namespace"] = overlay
            status, text = api_server.create(thing)
            assert status == 201, text
        assert (
            objects[0]["metadata"]["labels"]["pod-security.kubernetes.io/enforce"] == "restricted"
        )
        for workload in workloads(objects).values():
            pod = pod_of(workload)
            status, text = api_server.create(pod, "&dryRun=All")
            assert status == 201, text
            del pod["spec"]["securityContext"]["seccompProfile"]
            status, text = api_server.create(pod, "&dryRun=All")
            assert (status, "restricted" in text) == (403, True), text


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_no_secret_is_shipped_and_every_selector_finds_pods(overlay):
    objects = render(overlay)
    assert "Secret" not in {thing["kind"] for thing in objects}
    pods = [each["spec"]["template"]["metadata"]["labels"] for each in workloads(objects).values()]

    def selectors(value):
        if isinstance(value, dict) and "app.kubernetes.io/name" in value:
            yield value
        elif isinstance(value, dict | list):
            for inner in value.values() if isinstance(value, dict) else value:
                yield from selectors(inner)

    found = list(selectors(objects))
    assert len(found) > 20
    for selector in found:
        assert any(selector.items() <= labels.items() for labels in pods), selector


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_the_servers_accept_their_settings_and_have_time_to_drain(overlay, tmp_path, monkeypatch):
    objects, values = render(overlay), secret_values(trial_secrets(tmp_path / "ca.crt"))

    def settings_of(role, kind):
        pod = Pod(tmp_path / role, objects, values, f"rankshard-{role}", role, "192.0.2.1")
        with monkeypatch.context() as patch:
            patch.setattr(os, "environ", pod.environment)
            return kind.parse(role, []), pod.spec["terminationGracePeriodSeconds"]

    shard, grace = settings_of("shard", ShardSettings)
    assert shard.drain_seconds + 5 < grace
    gateway, grace = settings_of("gateway", GatewaySettings)
    assert 0 < gateway.linger_seconds < grace - 5
    coordinator, _ = settings_of("coordinator", CoordinatorSettings)
    assert 1 < coordinator.replicas < workloads(objects)["rankshard-shard"]["spec"]["replicas"]


def test_the_image_runs_as_the_user_that_the_pods_name():
    lines = [line.split() for line in (K8S / "Dockerfile").read_text().splitlines()]
    pod = workloads(render("production"))["rankshard-shard"]["spec"]["template"]["spec"]
    assert ["USER", "{runAsUser}:{runAsGroup}".format(**pod["securityContext"])] in lines
