"""Named places in the servers at which a test can watch, wait, crash, or plant a bug.

A failpoint does nothing until Python code in the same process arms it. No flag, variable or request
can, and nothing in the installed package does.
"""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import StrEnum
from typing import Any, TypeVar

Value = TypeVar("Value")

_actions: dict[str, list[Callable[..., Any]]] = {}


class Failpoint(StrEnum):
    # Steps, which are reached. In brackets is what an action is given.
    BEFORE_COMMIT = "before-commit"
    AFTER_COMMIT = "after-commit"
    SQLITE_LOCKED = "sqlite-locked"
    SHARD_STARTED = "shard-started"  # (store)
    EPOCH_PREPARED = "epoch-prepared"  # (changes, receipts)
    REPLICAS_FILLED = "replicas-filled"  # (fillings, receipts)
    BEFORE_PUBLISH = "before-publish"  # (stored manifests)
    AFTER_PUBLISH = "after-publish"  # (stored manifest)
    SPLIT_COPIED = "split-copied"
    BOARD_SCANNED = "board-scanned"
    BEFORE_SHADOW = "before-shadow"
    BEFORE_SEAL = "before-seal"  # (closer, board)
    SEASON_SEALED = "season-sealed"
    CHUNK_STORED = "chunk-stored"
    BEFORE_FINALIZE = "before-finalize"
    AFTER_FINALIZE = "after-finalize"
    SEASON_ERASED = "season-erased"
    BAN_RECORDED = "ban-recorded"
    SEASONS_BANNED = "seasons-banned"
    # Of a prune, a purge, or an erasure within one season.
    STEP_TAKEN = "step-taken"
    UPGRADE_STEP_TAKEN = "upgrade-step-taken"

    # Values, which are altered. An action is given the value first, and returns what to use.
    ADDRESS = "address"
    # What shuts out a deposed leader. An empty or false one lets it in.
    FENCE = "fence"
    OUTBOX_CHANGES = "outbox-changes"
    RECEIPT = "receipt"  # (the one that is expected)
    SUMS_AGREE = "sums-agree"
    ADOPTED_MANIFEST = "adopted-manifest"  # (the reader of the one before, or None)

    async def reach(self, *given: Any) -> None:
        for action in list(_actions.get(self, ())):
            if inspect.isawaitable(waiting := action(*given)):
                await waiting

    def alter(self, value: Value, *given: Any) -> Value:
        for action in _actions.get(self, ()):
            value = action(value, *given)
        return value

    @contextmanager
    def armed(self, action: Callable[..., Any]) -> Iterator[None]:
        _actions.setdefault(self, []).append(action)
        try:
            yield
        finally:
            _actions[self].remove(action)
