"""Starts a server whose closes wait while a file exists: `slow_closes.py MODULE FLAGS...`."""

import asyncio
import importlib
import os
import sys
from pathlib import Path

from rankshard.failpoints import Failpoint


async def wait_for_leave():
    while Path(os.environ["HOLD_CLOSES"]).exists():
        await asyncio.sleep(0.02)


with Failpoint.CHUNK_STORED.armed(wait_for_leave):
    importlib.import_module(sys.argv.pop(1)).main()
