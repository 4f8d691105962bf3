"""Compiles rankshard/kernels: into the wheel, or beside their sources for an editable install."""

import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

from Cython.Build import cythonize
from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from setuptools import Distribution, Extension

KERNELS = Path("rankshard/kernels")
DIRECTIVES = {"language_level": 3, "cdivision": True}


def compile_kernels(scratch: Path) -> dict[Path, Path]:
    """Each library, and where it belongs. CC, CFLAGS and LDFLAGS apply as usual."""
    sources = sorted(source for source in KERNELS.rglob("*.py") if source.stem != "__init__")
    modules = [
        Extension(
            ".".join(source.with_suffix("").parts), [str(source)], extra_compile_args=["-O3", "-g0"]
        )
        for source in sources
    ]
    modules = cythonize(
        modules, build_dir=str(scratch / "c"), compiler_directives=DIRECTIVES, quiet=True
    )
    command = Distribution({"ext_modules": modules}).get_command_obj("build_ext")
    command.build_lib, command.build_temp = str(scratch / "lib"), str(scratch / "objects")
    command.parallel = os.cpu_count()
    command.ensure_finalized()
    command.run()
    return {each: each.relative_to(command.build_lib) for each in map(Path, command.get_outputs())}


class KernelsHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._scratch = tempfile.TemporaryDirectory()
        for library, place in compile_kernels(Path(self._scratch.name)).items():
            if version == "editable":
                # A new file, since a running server has the old one mapped.
                place.unlink(missing_ok=True)
                shutil.copy(library, place)
            else:
                build_data["force_include"][str(library)] = str(place)
        build_data.update(pure_python=False, infer_tag=True)

    def finalize(self, *_: object) -> None:
        self._scratch.cleanup()
