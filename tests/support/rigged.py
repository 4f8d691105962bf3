"""Starts a server with faults that tests can set off. Run as `rigged.py MODULE FLAGS...`.

A file in $RIG_FOLDER named `before-STEP` or `after-STEP` kills the process there, once.
One named `freeze-with-lock` stops the leader inside its next write to the SQLite ledger.
SIGUSR1 makes a shard change one key of its largest bucket, as a failing memory chip would.
"""

import importlib
import os
import signal
import sys
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import numpy as np

from rankshard.ledger.erasures import Erasures
from rankshard.ledger.revisions import Revisions
from rankshard.ledger.seasons import Seasons
from rankshard.ledger.sqlite import SqliteDatabase
from rankshard.shard.store import Store
from rankshard_coordinator.term import Term

STEPS = {
    "seal": Seasons,
    "discard_draft": Revisions,
    "store_draft": Revisions,
    "finalize": Revisions,
    "publish": Term,
    "erase": Erasures,
}


def die_if_told(point, how=signal.SIGKILL):
    with suppress(FileNotFoundError):
        (Path(os.environ["RIG_FOLDER"]) / point).unlink()
        os.kill(os.getpid(), how)


def rig_step(name, owner):
    original = getattr(owner, name)

    async def step(*arguments, **options):
        die_if_told(f"before-{name}")
        result = await original(*arguments, **options)
        die_if_told(f"after-{name}")
        return result

    setattr(owner, name, step)


def rig_freeze():
    original = SqliteDatabase.write

    @asynccontextmanager
    async def write(database):
        async with original(database) as transaction:
            die_if_told("freeze-with-lock", signal.SIGSTOP)
            yield transaction

    SqliteDatabase.write = write


def rig_damage():
    original = Store.__init__

    def initialise(store, settings):
        original(store, settings)
        signal.signal(signal.SIGUSR1, lambda *_: damage(store))

    def damage(store):
        versions = [each.at(each.version) for each in store.replicas.values()]
        run = max(
            (run for one in versions if not one.shape.is_directory for run in one.runs), key=len
        )
        run.packed.keys.view(np.uint8)[len(run) // 2 * run.packed.keys.itemsize + 9] ^= 1
        (Path(os.environ["RIG_FOLDER"]) / "damaged").touch()

    Store.__init__ = initialise


if __name__ == "__main__":
    module = sys.argv.pop(1)
    if "coordinator" in module:
        for name, owner in STEPS.items():
            rig_step(name, owner)
        rig_freeze()
    rig_damage()
    importlib.import_module(module).main()
