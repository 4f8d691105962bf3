"""Makes the programs that the tests run available, without root and without changing the system.

What is installed already is used. The rest is unpacked into .servers/ (or $RANKSHARD_SERVERS), from
conda-forge, or from Debian's packages where that has none.
"""

import argparse
import asyncio
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

CACHE = Path(os.environ.get("RANKSHARD_SERVERS") or Path(__file__).parents[1] / ".servers")


@dataclass(frozen=True)
class Package:
    # Empty if conda-forge has none.
    conda: str
    # The first of these that apt knows is taken.
    debian: tuple[str, ...]
    # The first is looked for, and the others must lie beside it, so that their versions agree.
    programs: tuple[str, ...]


PACKAGES = {
    "etcd": Package("etcd", ("etcd-server",), ("etcd",)),
    "etcdctl": Package("etcd", ("etcd-client",), ("etcdctl",)),
    "postgres": Package(
        "postgresql",
        ("postgresql",),
        ("postgres", "initdb", "psql", "pg_dump", "pg_restore", "pg_basebackup"),
    ),
    "valkey-server": Package(
        "valkey-server", ("valkey-server", "redis-server"), ("valkey-server",)
    ),
    "kube-apiserver": Package("kubernetes-server", (), ("kube-apiserver",)),
    "kustomize": Package("kustomize", (), ("kustomize",)),
    # The one on conda-forge has no promtool.
    "prometheus": Package("", ("prometheus",), ("prometheus", "promtool")),
    "buf": Package("buf", (), ("buf",)),
    "grpcurl": Package("grpcurl", (), ("grpcurl",)),
    "node": Package("nodejs", (), ("node", "npm")),
    "openssl": Package("openssl", ("openssl",), ("openssl",)),
    "curl": Package("curl", ("curl",), ("curl",)),
    "pgbouncer": Package("", ("pgbouncer",), ("pgbouncer",)),
    "chromium": Package("", ("chromium",), ("chromium",)),
}
STAND_INS = {"valkey-server": "redis-server"}
# Debian keeps PostgreSQL's server off PATH. Its usr/bin/chromium runs only when installed.
DEBIAN_FOLDERS = ("usr/lib/postgresql/*/bin", "usr/lib/chromium", "usr/bin", "usr/sbin")

LAUNCHER = """#!/bin/sh
root=$(dirname "$0")/..
libraries=$root/usr/lib
for folder in "$libraries"/*-linux-* "$libraries"/*-linux-*/pulseaudio "$root"/lib/*-linux-*; do
    export LD_LIBRARY_PATH="$folder${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}"
done
exec "{program}" "$@"
"""


class FetchFailed(Exception):
    pass


def locate(program: str) -> Path | None:
    """Where a program is, be it fetched or installed."""
    for name, package in PACKAGES.items():
        if program in package.programs:
            main = _locate_package(name, package)
            return main.with_name(program) if main and program != package.programs[0] else main
    found = shutil.which(program)
    return Path(found) if found else None


def path_with(*programs: str) -> str:
    """PATH, for a script that runs these."""
    folders = [str(found.parent) for found in map(locate, programs) if found]
    return os.pathsep.join([*os.get_exec_path(), *folders])


def _locate_package(name: str, package: Package) -> Path | None:
    folders = [CACHE / name / "bin", *map(Path, os.get_exec_path()), *_debian_folders(Path("/"))]
    for found in _copies(package.programs[0], folders):
        # A link on PATH may lead to the whole set. Redis, though, acts on the name it is run by.
        main = found.resolve() if len(package.programs) > 1 else found.absolute()
        if all(main.with_name(other).exists() for other in package.programs[1:]):
            return main
    return None


def _copies(program: str, folders: list[Path]) -> list[Path]:
    names = [program, STAND_INS[program]] if program in STAND_INS else [program]
    paths = [folder / name for name in names for folder in folders]
    return [path for path in paths if os.access(path, os.X_OK)]


def _debian_folders(root: Path) -> list[Path]:
    return [path for pattern in DEBIAN_FOLDERS for path in sorted(root.glob(pattern), reverse=True)]


def _run(*command: str | Path, folder: Path | None = None) -> str:
    if not shutil.which(command[0]):
        raise FetchFailed(f"{command[0]} is not on PATH")
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if result.returncode:
        raise FetchFailed(f"{command[0]} failed: {(result.stderr or result.stdout)[-1000:]}")
    return result.stdout


def fetch_from_conda(package: Package, prefix: Path) -> None:
    if not package.conda:
        raise FetchFailed("conda-forge has no package of it")
    # Imported here, since those who only locate programs need not have it.
    import rattler

    async def install() -> None:
        system = rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], [package.conda], virtual_packages=system)
        await rattler.install(records, prefix, show_progress=False)

    try:
        asyncio.run(install())
    # Its errors have no common root.
    except Exception as error:
        raise FetchFailed(f"conda-forge failed: {error}") from error


def fetch_from_debian(package: Package, prefix: Path) -> None:
    """Unpacks rather than installs, which would need root and would start a service."""
    if not package.debian:
        raise FetchFailed("Debian has no suitable package of it")
    prefix.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch:
        for archive in _download_debian(package, Path(scratch)):
            _run("dpkg-deb", "--extract", archive, prefix)
    (prefix / "bin").mkdir(exist_ok=True)
    for program in package.programs:
        launcher = prefix / "bin" / program
        launcher.write_text(LAUNCHER.format(program=_launcher_target(program, prefix)))
        launcher.chmod(0o755)


def _launcher_target(program: str, prefix: Path) -> str:
    if unpacked := _copies(program, _debian_folders(prefix)):
        return f"$root/{unpacked[0].relative_to(prefix)}"
    # What the system has is not downloaded, and many have PostgreSQL's client without its server.
    if installed := _copies(program, _debian_folders(Path("/"))):
        return str(installed[0])
    raise FetchFailed(f"Debian's package has no {program}")


def _download_debian(package: Package, scratch: Path) -> list[Path]:
    """The package, and whatever it needs that the system lacks."""
    (scratch / "lists/partial").mkdir(parents=True)
    apt = ("apt-get", "-o", f"Dir::State::lists={scratch}/lists", "-o", f"Dir::Cache={scratch}")
    _run(*apt, "update")
    for name in package.debian:
        try:
            plan = _run(*apt, "install", "--simulate", "--no-install-recommends", name)
        except FetchFailed:
            continue
        lacking = [line.split()[1] for line in plan.splitlines() if line.startswith("Inst ")]
        _run(*apt, "download", *{name, *lacking}, folder=scratch)
        return list(scratch.glob("*.deb"))
    raise FetchFailed("apt has no package of it")


def fetch(name: str) -> Path:
    package = PACKAGES[name]
    prefix = (CACHE / name).absolute()
    failures = []
    for source in (fetch_from_conda, fetch_from_debian):
        shutil.rmtree(prefix, ignore_errors=True)
        try:
            source(package, prefix)
        except FetchFailed as failure:
            failures.append(str(failure))
            continue
        if found := locate(package.programs[0]):
            return found
        failures.append(f"the package lacks one of {', '.join(package.programs)}")
    shutil.rmtree(prefix, ignore_errors=True)
    raise FetchFailed(
        f"Could not fetch {name}. Install it and put it on PATH.\n  " + "\n  ".join(failures)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(PACKAGES)}; all by default")
    for name in parser.parse_args().names or PACKAGES:
        if name not in PACKAGES:
            parser.error(f"{name} is not one of {', '.join(PACKAGES)}")
        try:
            print(f"{name}: {locate(PACKAGES[name].programs[0]) or fetch(name)}")
        except FetchFailed as failure:
            sys.exit(str(failure))


if __name__ == "__main__":
    main()
