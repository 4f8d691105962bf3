"""Runs rendered manifests as local processes, in place of a kubelet and a Service.

Each pod has a loopback address of its own, so ports stay as they are written. Three things are
translated: 0.0.0.0 becomes the pod's address, a mount path becomes a folder, and the name of
etcd's Service becomes its pod's address.
"""

import base64
import itertools
import random
import select
import socket
import socketserver
import threading
from contextlib import suppress

from harness.servers import Server, find_program
from tests.operations.support import PROGRAMS, answers, workloads


def loopback_addresses():
    draw = random.SystemRandom().randrange
    network = f"127.{draw(1, 255)}.{draw(256)}"
    return (f"{network}.{number}" for number in range(1, 255))


def secret_values(secrets):
    return {
        secret["metadata"]["name"]: secret.get("stringData")
        or {key: base64.b64decode(value).decode() for key, value in secret["data"].items()}
        for secret in secrets
    }


class Pod(Server):
    def __init__(self, folder, objects, secrets, workload, name, address):
        super().__init__(folder)
        self.workload, self.name, self.address = workload, name, address
        self.spec = workloads(objects)[workload]["spec"]["template"]["spec"]
        [self.container] = self.spec["containers"]
        self._objects, self._secrets = objects, secrets
        self._translations = {"0.0.0.0": address}
        volumes = {volume["name"]: volume for volume in self.spec["volumes"]}
        for mount in self.container["volumeMounts"]:
            self._mount(mount["mountPath"], volumes[mount["name"]])

    @property
    def environment(self):
        variables = {}
        maps = {o["metadata"]["name"]: o for o in self._objects if o["kind"] == "ConfigMap"}
        for source in self.container.get("envFrom", ()):
            variables |= maps[source["configMapRef"]["name"]]["data"]
        for variable in self.container.get("env", ()):
            variables[variable["name"]] = self._value(variable)
        return {name: self._translate(value) for name, value in variables.items()}

    def port_named(self, name):
        return next(p["containerPort"] for p in self.container["ports"] if p["name"] == name)

    def passes(self, probe):
        get = self.container[probe]["httpGet"]
        return answers(f"http://{self.address}:{self.port_named(get['port'])}{get['path']}")

    def terminate(self):
        self._process.terminate()

    def wait(self):
        """The exit status, which must come before the kubelet would kill the pod."""
        return self._process.wait(self.spec["terminationGracePeriodSeconds"])

    def _mount(self, path, volume):
        folder = self.folder / volume["name"]
        folder.mkdir()
        self._translations[f"{path}/"] = f"{folder}/"
        if "secret" in volume:
            for key, value in self._secrets[volume["secret"]["secretName"]].items():
                (folder / key).write_text(value)

    def _value(self, variable):
        match variable:
            case {"value": value}:
                return value
            case {"valueFrom": {"secretKeyRef": {"name": name, "key": key}}}:
                return self._secrets[name][key]
        fields = {"metadata.name": self.name, "status.podIP": self.address}
        return fields[variable["valueFrom"]["fieldRef"]["fieldPath"]]

    def _translate(self, text):
        for written, local in self._translations.items():
            text = text.replace(written, local)
        return text

    def _command(self):
        program, *arguments = self.container["command"]
        path = find_program(program) if program == "etcd" else PROGRAMS / program
        # etcd's peer port is on the pod's own loopback.
        own = [argument.replace("127.0.0.1", self.address) for argument in arguments]
        return [path, *map(self._translate, own)]

    def _process_options(self):
        # Before 3.5, etcd starts on Arm only when told to.
        extra = {"ETCD_UNSUPPORTED_ARCH": "arm64"} if self.workload == "rankshard-etcd" else {}
        return {"cwd": self.folder, "env": self.environment | extra}

    def _answers(self):
        probes = [name for name in self.container if name.endswith("Probe")]
        return all(map(self.passes, probes))


class Service(socketserver.ThreadingTCPServer):
    """Gives each new connection to the next of `pods`, and leaves it there."""

    daemon_threads = True

    def __init__(self, address, port, pods):
        super().__init__((address, port["port"]), None)
        self._target, self._pods, self._turns = port["targetPort"], pods, itertools.count()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def finish_request(self, caller, _):
        pods = list(self._pods)
        pod = pods[next(self._turns) % len(pods)]
        address = pod.address, pod.port_named(self._target)
        with suppress(OSError), socket.create_connection(address) as server:
            for end in (caller, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while True:
                for source in select.select([caller, server], [], [])[0]:
                    if not (data := source.recv(65_536)):
                        return
                    (server if source is caller else caller).sendall(data)
