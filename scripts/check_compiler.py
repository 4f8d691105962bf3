"""Says what to install if the kernels cannot be compiled. It needs only the standard library."""

import os
import shlex
import shutil
import sysconfig
from pathlib import Path

compiler = shlex.split(os.environ.get("CC") or sysconfig.get_config_var("CC"))[0]
if not (shutil.which(compiler) and Path(sysconfig.get_path("include"), "Python.h").exists()):
    raise SystemExit(
        "rankshard needs a C compiler and Python's headers: 'apt install gcc python3-dev', "
        "'dnf install gcc python3-devel' or 'xcode-select --install'."
    )
