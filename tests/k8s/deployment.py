"""The trial overlay, running. PostgreSQL is the tests' own, since its command is in its image."""

import time
from contextlib import ExitStack

from harness.servers import Postgres, wait_until
from rankshard import Client
from tests.k8s.pods import Pod, Service, loopback_addresses, secret_values
from tests.operations.support import rankshard, render, trial_secrets, workloads

GATEWAY, COORDINATOR, SHARD = "rankshard-gateway", "rankshard-coordinator", "rankshard-shard"
# Kubernetes signals a pod and takes it out of its Services at once, and the second takes longer.
ENDPOINT_LAG_SECONDS = 1.0


class Deployment(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.objects = render("trial")
        self.pods, self.ended, self._endpoints = [], [], []
        self._addresses = loopback_addresses()
        self.host, self._etcd_host = next(self._addresses), next(self._addresses)
        self.ca_file = folder / "ca.crt"
        names = f"IP:{self.host}", f"IP:{self._etcd_host}"
        self.secrets = secret_values(trial_secrets(self.ca_file, *names))

    def start(self):
        self.postgres = self.enter_context(Postgres(self.folder / "postgres", fsync="off"))
        self.dsn = self.postgres.create_database()
        own = self.secrets["rankshard"]
        own["ledger"] = self.dsn.replace("@", f":{own['postgres-password']}@")
        own["etcd"] = own["etcd"].replace("rankshard-etcd", self._etcd_host)
        self._launch("rankshard-etcd", "etcd", self._etcd_host)
        [scaler] = [each for each in self.objects if each["kind"] == "HorizontalPodAutoscaler"]
        for workload in (SHARD, COORDINATOR, GATEWAY):
            spec = workloads(self.objects)[workload]["spec"]
            for number in range(spec.get("replicas") or scaler["spec"]["minReplicas"]):
                self._launch(workload, f"{workload}-{number}")
        for pod in self.pods:
            pod.wait_until_ready()
        self._endpoints += self.pods_of(GATEWAY)
        self._serve()
        # As `kubectl exec` would run it.
        environment = self._endpoints[0].environment
        self.key = rankshard("ledger", "admin-key", "first", env=environment).stdout.strip()
        self.client = self.enter_context(Client(self.grpc, self.key, ca_file=self.ca_file))

    def pods_of(self, workload):
        return [pod for pod in self.pods if pod.workload == workload]

    def roll(self, workload):
        """A StatefulSet replaces a pod once it has ended. Our Deployments add the new one first,
        and go on to the next while the old one is still stopping."""
        replaced = self.pods_of(workload)
        for old in replaced:
            if workload == SHARD:
                self._delete(old)
                old.wait()
            new = self._launch(workload, old.name if workload == SHARD else f"{old.name}-next")
            new.wait_until_ready()
            if workload == GATEWAY:
                self._endpoints.append(new)
            if workload != SHARD:
                self._delete(old)
        for old in replaced:
            assert old.wait() == 0, old.log.read_text()
            self.pods.remove(old)
            self.ended.append(old)

    def _launch(self, workload, name, address=None):
        address = address or next(self._addresses)
        pod = Pod(self.folder / address, self.objects, self.secrets, workload, name, address)
        self.callback(pod.kill)
        pod.launch()
        self.pods.append(pod)
        return pod

    def _delete(self, pod):
        pod.terminate()
        wait_until(lambda: not pod.passes("readinessProbe"), f"{pod.name} to be unready", 30)
        if pod in self._endpoints:
            time.sleep(ENDPOINT_LAG_SECONDS)
            self._endpoints.remove(pod)

    def _serve(self):
        services = {o["metadata"]["name"]: o for o in self.objects if o["kind"] == "Service"}
        ports = {port["name"]: port for port in services["rankshard"]["spec"]["ports"]}
        for port in ports.values():
            self.callback(self.enter_context(Service(self.host, port, self._endpoints)).shutdown)
        self.grpc = f"{self.host}:{ports['grpc']['port']}"
        self.https = f"https://{self.host}:{ports['https']['port']}"
