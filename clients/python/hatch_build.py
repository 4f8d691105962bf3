"""Gathers the client's modules from the one source tree.

The wheel holds them in a folder that a .pth file puts on the path, after site-packages. So it
shares no file with the full distribution, whose `rankshard` comes first if both are installed.
Removing either leaves the other whole, and modules of two versions are never mixed.
"""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

FOLDER = "rankshard-client"
SOURCES = [
    "LICENSE",
    "rankshard/__init__.py",
    "rankshard/batching.py",
    "rankshard/client",
    "rankshard/errors.py",
    "rankshard/keepalive.py",
    "rankshard/limits.py",
    "rankshard/py.typed",
    "rankshard/score_formats.py",
    "rankshard/services.py",
    "rankshard/trailers.py",
    "rankshard/v1",
]


class SourcesHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        here = Path(self.root)
        is_unpacked_sdist = (here / "PKG-INFO").exists()
        top = here if is_unpacked_sdist else here.parents[1]
        places = {top / source: source for source in SOURCES}
        if self.target_name == "wheel":
            places = {source: f"{FOLDER}/{place}" for source, place in places.items()}
            places[here / "testing.py"] = f"{FOLDER}/rankshard/testing.py"
            places[here / f"{FOLDER}.pth"] = f"{FOLDER}.pth"
        build_data["force_include"] |= {str(source): place for source, place in places.items()}
