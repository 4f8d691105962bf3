"""What the tests of this folder share."""

import http.client
import os
import ssl
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import yaml

from harness.servers import find_program
from scripts.fetch_servers import path_with
from tests.support.clusters import ROOT

K8S = ROOT / "k8s"
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": 180}
PROGRAMS = Path(sys.executable).parent


def run(*command, status=0, **options):
    result = subprocess.run(command, text=True, **PIPES | options)
    assert result.returncode == status, (result.stdout, result.stderr)
    return result


def rankshard(*arguments, **options):
    return run(PROGRAMS / "rankshard", *arguments, **options)


def render(overlay):
    built = run(find_program("kustomize"), "build", K8S / "overlays" / overlay)
    return list(yaml.safe_load_all(built.stdout))


def trial_secrets(ca_file, *names):
    script = K8S / "overlays/trial/make-secrets.sh"
    made = run("sh", script, ca_file, *names, env=os.environ | {"PATH": path_with("openssl")})
    return list(yaml.safe_load_all(made.stdout))


def workloads(objects):
    kinds = ("Deployment", "StatefulSet")
    return {each["metadata"]["name"]: each for each in objects if each["kind"] in kinds}


def connect(url, ca_file=None):
    parts = urlsplit(url)
    if parts.scheme == "http":
        return http.client.HTTPConnection(parts.netloc, timeout=30)
    context = ssl.create_default_context(cafile=ca_file)
    return http.client.HTTPSConnection(parts.netloc, timeout=30, context=context)


def fetch(url, verb="GET", body=None, *, key="", ca_file=None, headers=()):
    """The status and the text."""
    connection = connect(url, ca_file)
    try:
        headers = dict(headers) | ({"Authorization": f"Bearer {key}"} if key else {})
        connection.request(verb, "/" + url.split("/", 3)[3], body, headers)
        response = connection.getresponse()
        return response.status, response.read().decode()
    finally:
        connection.close()


def answers(url, **options):
    try:
        return fetch(url, **options)[0] == 200
    except (OSError, http.client.HTTPException):
        return False
