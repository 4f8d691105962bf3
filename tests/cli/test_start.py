"""What every command pays before it does anything."""

import subprocess
import sys


def test_a_command_starts_without_the_servers_libraries():
    heavy = {"numpy", "aiohttp", "asyncpg", "redis", "prometheus_client"}
    script = f"import sys, rankshard.cli.main; print(sorted({heavy} & {{*sys.modules}}))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
