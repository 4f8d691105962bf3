"""Lets a command that runs until it is stopped clean up after itself."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

_STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@contextmanager
def until_interrupted() -> Iterator[None]:
    """Ctrl-C, SIGTERM or a hang-up unwinds the block. Further ones wait for the unwinding."""
    earlier = {number: signal.getsignal(number) for number in _STOPS}
    for number, handler in earlier.items():
        # Under nohup, a hang-up stays ignored.
        if (number, handler) != (signal.SIGHUP, signal.SIG_IGN):
            signal.signal(number, _interrupt)
    try:
        with suppress(KeyboardInterrupt):
            yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


def _interrupt(*_: object) -> NoReturn:
    for number in _STOPS:
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt
