"""The client alone, as clients/python builds it, at the oldest versions that it allows."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
import venv
import zipfile
from pathlib import Path

import pytest

from tests.support.clusters import ROOT

PROJECT = ROOT / "clients/python"
CLIENT = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]
FULL = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
FLOORS = dict(each.split(">=") for each in CLIENT["dependencies"])
PINS = [f"{name}=={version}" for name, version in FLOORS.items()]
# gRPC itself needs typing-extensions.
INSTALLED = {"rankshard-client", "grpcio", "protobuf", "typing-extensions"}


def run(*command, status=0, variables=None, **options):
    """Standard output, or standard error if the command is to fail."""
    environment = os.environ | {"PYTHONPATH": ""} | (variables or {})
    done = subprocess.run(command, env=environment, capture_output=True, text=True, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stderr if status else done.stdout


def pip(*arguments):
    return run(sys.executable, "-m", "pip", "--disable-pip-version-check", "--quiet", *arguments)


def install(*arguments, into=None):
    """The version of each package that was chosen."""
    where = ["--python", into] if into else []
    report = json.loads(pip(*where, "install", "--no-compile", "--report=-", *arguments))
    chosen = [each["metadata"] for each in report["install"]]
    return {each["name"].replace("_", "-"): each["version"] for each in chosen}


def new_python(folder):
    venv.create(folder, symlinks=True)
    return folder / "bin/python"


def build(source, target, folder):
    run(sys.executable, "-m", "hatchling", "build", "-t", target, "-d", folder, cwd=source)
    (built,) = folder.iterdir()
    return built


def contents(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return build(PROJECT, "wheel", tmp_path_factory.mktemp("wheel"))


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """Of a fresh environment, after `pip install ./clients/python` at the floors."""
    python = new_python(tmp_path_factory.mktemp("floors"))
    installed = install(PROJECT, *PINS, into=python)
    assert installed.keys() == INSTALLED
    assert installed.items() >= (FLOORS | {"rankshard-client": FULL["version"]}).items()
    return python


def test_a_service_plays_at_the_floors_with_no_warning(python, cluster):
    service = Path(__file__).with_name("service.py")
    said = run(python, "-I", "-Werror", service, "floors", variables=cluster.variables)
    assert said == "played\n"


def test_every_module_loads_at_the_floors_without_those_of_unix(python):
    program = """
import importlib, pkgutil, sys
sys.modules |= dict.fromkeys(["fcntl", "grp", "pwd", "resource", "syslog", "termios"])
import rankshard
for module in pkgutil.walk_packages(rankshard.__path__, "rankshard."):
    if module.name != "rankshard.testing":
        importlib.import_module(module.name)
"""
    run(python, "-I", "-Werror", "-c", program)


def test_the_test_kit_says_what_to_install(python):
    said = run(python, "-I", "-c", "from rankshard import testing", status=1)
    assert "ModuleNotFoundError" in said
    assert "Install the full rankshard" in said


@pytest.mark.parametrize("platform", ["win_amd64", "macosx_14_0_arm64"])
def test_it_resolves_to_wheels_on_other_systems(wheel, platform, tmp_path):
    elsewhere = f"--platform={platform}", "--only-binary=:all:", f"--target={tmp_path}"
    assert install("--dry-run", *elsewhere, wheel, *PINS).keys() == INSTALLED


def test_the_wheel_is_pure_and_typed_and_the_sdist_builds_the_same(wheel, tmp_path):
    assert wheel.name == f"rankshard_client-{FULL['version']}-py3-none-any.whl"
    files = contents(wheel)
    for name in ("py.typed", "v1/leaderboard_pb2.pyi"):
        assert f"rankshard-client/rankshard/{name}" in files

    shutil.unpack_archive(build(PROJECT, "sdist", tmp_path / "sdist"), tmp_path / "unpacked")
    (source,) = (tmp_path / "unpacked").iterdir()
    assert contents(build(source, "wheel", tmp_path / "wheel")) == files


def test_the_full_distribution_comes_first_and_neither_takes_the_other_s_files(wheel, tmp_path):
    # It stands for the full one, of another version, whose kernels take long to compile.
    (full := tmp_path / "full/rankshard").mkdir(parents=True)
    (full / "__init__.py").touch()
    (full.parent / "pyproject.toml").write_text('[project]\nname = "rankshard"\nversion = "99"')
    full_wheel = build(full.parent, "wheel", tmp_path / "wheel")
    assert not [name for name in contents(wheel) if name.startswith("rankshard/")]
    python = new_python(tmp_path / "venv")

    def folder_found():
        program = "import importlib.util; print(importlib.util.find_spec('rankshard').origin)"
        return Path(run(python, "-I", "-c", program)).parents[1].name

    install("--no-deps", full_wheel, wheel, into=python)
    assert folder_found() == "site-packages"
    pip("--python", python, "uninstall", "--yes", "rankshard")
    assert folder_found() == "rankshard-client"
