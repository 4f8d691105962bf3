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


def compile_kernels(scratch: Path) -> list[Path]:
    """Run from the top of the source. CC, CFLAGS and LDFLAGS apply as usual."""
    sources = sorted(set(KERNELS.glob("*.py")) - {KERNELS / "__init__.py"})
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
    return [Path(library) for library in command.get_outputs()]


class KernelsHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._scratch = tempfile.TemporaryDirectory()
        for library in compile_kernels(Path(self._scratch.name)):
            if version == "editable":
                # A new file, since a running server has the old one mapped.
                (KERNELS / library.name).unlink(missing_ok=True)
                shutil.copy(library, KERNELS)
            else:
                build_data["force_include"][str(library)] = str(KERNELS / library.name)
        build_data.update(pure_python=False, infer_tag=True)

    def finalize(self, *_: object) -> None:
        self._scratch.cleanup()
