"""The built distribution, away from the checkout."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]


def copy_as_the_image_does(folder):
    lines = [line.split() for line in (CHECKOUT / "k8s/Dockerfile").read_text().splitlines()]
    admitted = (CHECKOUT / "k8s/Dockerfile.dockerignore").read_text().splitlines()
    for words in lines:
        if words[:1] == ["COPY"] and not words[1].startswith("--from"):
            for source in words[1:-1]:
                assert f"!{source}" in admitted
                copy = shutil.copytree if (CHECKOUT / source).is_dir() else shutil.copy
                copy(CHECKOUT / source, folder / words[-1])


def test_a_wheel_built_from_the_files_of_the_image_runs_the_demo_to_its_end(tmp_path):
    (source := tmp_path / "source").mkdir()
    copy_as_the_image_does(source)
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "--target=wheel", f"--directory={tmp_path}"],
        cwd=source,
        check=True,
    )
    home = tmp_path / "venv"
    venv.create(home, symlinks=True)
    pip = [sys.executable, "-m", "pip", "--python", home / "bin/python"]
    subprocess.run(
        [*pip, "install", "--no-index", "--no-deps", *tmp_path.glob("*.whl")], check=True
    )
    # Lends the dependencies. That folder's own .pth files, which name the checkout, are not read.
    (packages,) = home.glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    (scratch := tmp_path / "scratch").mkdir()

    output = subprocess.check_output(
        [home / "bin/rankshard", "demo"],
        cwd=scratch,
        env=os.environ | {"TMPDIR": str(scratch), "PYTHONPATH": ""},
        stdin=subprocess.DEVNULL,
        text=True,
        timeout=120,
    )

    assert len(set(re.findall(r"OPEN, version (\d+)", output))) == 3
    assert len(set(re.findall(r"player-0042 is rank (\d+)", output))) == 3
    assert re.search(r"Console: http://127.0.0.1:\d+/console#key=\S+", output)
    assert re.search(r"demo.all-time +demo.30s.\d+", output)
    assert re.search(r"country:jp, of 1,000 +league:main/\d+", output)
    assert "5,000 players, FINAL, revision 1" in output
    assert not list(scratch.iterdir())
