"""Runs the leader's steps, and keeps a list of those that are failing."""

import asyncio
from collections.abc import Awaitable, Callable
from itertools import islice

from rankshard.control.store import LeadershipLost
from rankshard.errors import RankshardError
from rankshard.runtime.tasks import Backoff, Report
from rankshard_coordinator.term import Term

Step = Callable[[], Awaitable[None]]
Job = Callable[[Report], Awaitable[None]]


async def attempt(term: Term, problems: dict[str, str], name: str, step: Step) -> None:
    try:
        await step()
    except LeadershipLost as error:
        term.end(str(error))
    except RankshardError as error:
        problems[name] = f"{name} fails: {error}"
        raise
    else:
        problems.pop(name, None)


class Jobs:
    """Jobs of one kind, a few at a time and in turn, so that one that is stuck stops no other."""

    def __init__(self, term: Term, at_once: int) -> None:
        self._term = term
        self._slots = asyncio.Semaphore(at_once)
        self._started: set[str] = set()
        # Of those that are at work.
        self.progress: dict[str, str] = {}
        self._backoffs: dict[str, Backoff] = {}

    @property
    def problems(self) -> dict[str, str]:
        return {name: backoff.problem for name, backoff in self._backoffs.items()}

    def start_due(self, due: dict[str, Job], most: int | None = None) -> None:
        """Starts jobs that are not under way. `due` has all that are still to do, by name."""
        self._backoffs = {name: each for name, each in self._backoffs.items() if name in due}
        waiting = (name for name in due if name not in self._started)
        ready = (name for name in waiting if self._backoffs.get(name, Backoff()).is_over)
        for name in islice(ready, most):
            self._started.add(name)
            self._term.tasks.start(self._run(name, due[name]))

    async def _run(self, name: str, job: Job) -> None:
        def report(text: str) -> None:
            self.progress[name] = text

        try:
            async with self._slots:
                report("under way")
                await job(report)
        except LeadershipLost as error:
            self._term.end(str(error))
        except Exception as error:
            self._backoffs.setdefault(name, Backoff()).extend(f"{name} fails", error)
        else:
            self._backoffs.pop(name, None)
        finally:
            self._started.discard(name)
            self.progress.pop(name, None)
