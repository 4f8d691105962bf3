"""Starts a server with faults that tests can set off. Run as `rigged.py MODULE FLAGS...`.

A file in $RIG_FOLDER that is named for a failpoint kills the leader there, once. At `sqlite-locked`
it freezes instead. SIGUSR1 makes a shard change one key, as a failing memory chip would.
"""

import importlib
import os
import signal
import sys
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

import numpy as np

from rankshard.failpoints import Failpoint

FOLDER = Path(os.environ["RIG_FOLDER"])


def die_if_told(point, value=None, *_):
    with suppress(FileNotFoundError):
        (FOLDER / point).unlink()
        os.kill(os.getpid(), signal.SIGSTOP if point == Failpoint.SQLITE_LOCKED else signal.SIGKILL)
    return value


def damage(store, *_):
    versions = [each.at(each.version) for each in store.replicas.values()]
    run = max((run for one in versions if not one.shape.is_directory for run in one.runs), key=len)
    run.packed.keys.view(np.uint8)[len(run) // 2 * run.packed.keys.itemsize + 9] ^= 1
    (FOLDER / "damaged").touch()


def listen(store):
    signal.signal(signal.SIGUSR1, partial(damage, store))


with ExitStack() as stack:
    module = sys.argv.pop(1)
    stack.enter_context(Failpoint.SHARD_STARTED.armed(listen))
    for point in Failpoint if "coordinator" in module else ():
        stack.enter_context(point.armed(partial(die_if_told, point)))
    importlib.import_module(module).main()
