"""Runs the protocol compiler, which is older than the libraries that the servers run on.

A stub refuses a library that is older than its compiler, so this one must be no newer than the
floors in clients/python/pyproject.toml. Its package asks for an old protobuf, which it never
imports, and so it is installed on first use in a folder of its own, inside the environment.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

# Its stubs need protobuf 6.31.1. Those of 1.81.2 need 6.33.5, which is above the floor.
VERSION = "1.80.1"
FOLDER = Path(sys.prefix) / f"grpcio-tools-{VERSION}"


def install() -> None:
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    # Renamed into place, so that an interrupted install is never taken for a whole one.
    with tempfile.TemporaryDirectory(dir=FOLDER.parent) as scratch:
        target = Path(scratch) / "compiler"
        arguments = ["--no-deps", f"--target={target}", f"grpcio-tools=={VERSION}"]
        subprocess.run([*pip, *arguments], stdout=sys.stderr, check=True)
        target.rename(FOLDER)


if __name__ == "__main__":
    if not FOLDER.exists():
        install()
    command = [sys.executable, "-m", "grpc_tools.protoc", *sys.argv[1:]]
    os.execve(sys.executable, command, os.environ | {"PYTHONPATH": str(FOLDER)})
