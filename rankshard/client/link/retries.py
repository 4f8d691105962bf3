"""Decides whether a failed call is sent again, and when. It reads no clock."""

import random

from rankshard.client import tuning
from rankshard.errors import DeadlineExceeded, Overloaded, RankshardError, TooStale, Unavailable


def is_retryable(error: RankshardError) -> bool:
    return isinstance(error, Unavailable | Overloaded) and not isinstance(error, TooStale)


class Retries:
    """The attempts of one call, which share a deadline."""

    def __init__(self, now: float, seconds: float) -> None:
        self.started = now
        self.deadline = now + seconds
        self._pause_seconds = tuning.FIRST_PAUSE_SECONDS
        self._cause: RankshardError | None = None

    def pause_after(self, error: RankshardError, now: float) -> float:
        """The seconds to wait before the next attempt. Raises the cause if there is to be none."""
        if isinstance(error, DeadlineExceeded) and self._cause:
            raise self._cause
        pause = self._pause_seconds * random.uniform(0.5, 1)
        if not is_retryable(error) or now + pause >= self.deadline:
            raise error
        self._cause = error
        self._pause_seconds = min(2 * self._pause_seconds, tuning.LONGEST_PAUSE_SECONDS)
        return pause
