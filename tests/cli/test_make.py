"""What `make demo` does before it starts anything."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]


@pytest.fixture
def make(tmp_path):
    """Runs in a copy, whose environment is marked as installed after every other file."""
    for name in ("rankshard/kernels", "scripts"):
        shutil.copytree(CHECKOUT / name, tmp_path / name)
    for name in ("Makefile", "pyproject.toml", "constraints.txt", "hatch_build.py"):
        shutil.copy2(CHECKOUT / name, tmp_path)
    (tmp_path / ".venv").mkdir()
    for name in ("pyvenv.cfg", "installed-runtime"):
        (tmp_path / ".venv" / name).touch()

    def make(*arguments, **variables):
        return subprocess.run(
            ["make", f"PYTHON={sys.executable}", "demo", *arguments],
            cwd=tmp_path,
            env={"PATH": os.environ["PATH"], **variables},
            capture_output=True,
            text=True,
        )

    return make


@pytest.mark.parametrize("changed", ["search.py", "words.pxd"])
def test_a_changed_kernel_is_compiled_again(make, tmp_path, changed):
    assert "pip install" not in make("--dry-run").stdout
    later = (tmp_path / ".venv/installed-runtime").stat().st_mtime + 1
    os.utime(tmp_path / "rankshard/kernels" / changed, (later, later))
    assert "pip install" in make("--dry-run").stdout


def test_a_missing_compiler_is_named_in_one_line(make, tmp_path):
    (tmp_path / ".venv/installed-runtime").unlink()
    ran = make(CC="no-such-compiler")
    [said] = [line for line in ran.stderr.splitlines() if not line.startswith("make")]
    assert (ran.returncode, ran.stdout) == (2, "")
    assert "apt install gcc" in said
