"""Runs the leader's steps, and keeps a list of those that are failing."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from rankshard.control.store import LeadershipLost
from rankshard.errors import RankshardError
from rankshard.tasks import Backoff
from rankshard_coordinator.term import Term

Step = Callable[[], Awaitable[None]]

_log = logging.getLogger(__name__)


async def attempt(term: Term, troubles: dict[str, str], name: str, step: Step) -> None:
    try:
        await step()
    except LeadershipLost as error:
        term.end(str(error))
    except RankshardError as error:
        troubles[name] = f"{name} fails: {error}"
        raise
    else:
        troubles.pop(name, None)


class Jobs:
    """Jobs of one kind, a few at a time and in turn, so that one that is stuck stops no other."""

    def __init__(self, term: Term, at_once: int) -> None:
        self._term = term
        self._turns = asyncio.Semaphore(at_once)
        self._started: set[str] = set()
        self._backoffs: dict[str, Backoff] = {}
        self.troubles: dict[str, str] = {}

    def keep_up(self, due: dict[str, Step]) -> None:
        """Starts each job that is not under way. `due` has all that are still to do, by name."""
        for name in self.troubles.keys() - due.keys():
            del self.troubles[name], self._backoffs[name]
        for name, step in due.items():
            if name not in self._started and self._backoffs.get(name, Backoff()).is_over:
                self._started.add(name)
                self._term.background.start(self._run(name, step))

    async def _run(self, name: str, step: Step) -> None:
        try:
            async with self._turns:
                await step()
        except LeadershipLost as error:
            self._term.end(str(error))
        except Exception as error:
            self._backoffs.setdefault(name, Backoff()).extend(error)
            trouble = f"{name} fails: {str(error) or type(error).__name__}"
            if trouble != self.troubles.get(name):
                _log.warning("%s", trouble, exc_info=not isinstance(error, RankshardError))
            self.troubles[name] = trouble
        else:
            self.troubles.pop(name, None)
            self._backoffs.pop(name, None)
        finally:
            self._started.discard(name)
