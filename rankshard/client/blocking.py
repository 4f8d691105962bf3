"""The client for ordinary code."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from functools import wraps
from pathlib import Path
from typing import Concatenate, ParamSpec, Self, TypeVar

from rankshard.client import tuning
from rankshard.client.calls import Calls
from rankshard.client.link.transport import BlockingTransport
from rankshard.client.target import find_target

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")


def _finish(step: Awaitable[Value]) -> Value:
    try:
        step.__await__().send(None)
    except StopIteration as stop:
        value: Value = stop.value
        return value
    raise RuntimeError("a call suspended on the blocking transport")


def _blocking(
    call: Callable[Concatenate[Calls, Arguments], Awaitable[Value]],
) -> Callable[Concatenate["Client", Arguments], Value]:
    @wraps(call)
    def method(self: "Client", /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Value:
        return _finish(call(self._calls, *args, **kwargs))

    return method


def _iterating(
    call: Callable[Concatenate[Calls, Arguments], AsyncGenerator[Value]],
) -> Callable[Concatenate["Client", Arguments], Generator[Value, None, None]]:
    @wraps(call)
    def method(
        self: "Client", /, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Generator[Value, None, None]:
        values = call(self._calls, *args, **kwargs)
        try:
            while True:
                yield _finish(anext(values))
        except StopAsyncIteration:
            return
        finally:
            _finish(values.aclose())

    return method


class Client:
    """A connection to a cluster, which threads may share.

    The address and key default to RANKSHARD_ADDRESS and RANKSHARD_KEY, and then to those of the
    cluster that `rankshard up` runs in the default data folder. `timeout` is each call's deadline
    in seconds, retries included. `connect_timeout` ends the retries sooner if no gateway has ever
    answered. `ca_file`, or `tls` for the system's roots, encrypts the connection.
    """

    def __init__(
        self,
        address: str | None = None,
        key: str | None = None,
        *,
        tls: bool | None = None,
        ca_file: str | Path | None = None,
        timeout: float = tuning.DEFAULT_TIMEOUT_SECONDS,
        connect_timeout: float | None = None,
    ) -> None:
        transport = BlockingTransport(find_target(address, key, tls, ca_file))
        self._calls = Calls(transport, timeout, connect_timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    close = _blocking(Calls.close)

    top = _blocking(Calls.top)
    pages = _iterating(Calls.pages)
    rank = _blocking(Calls.rank)
    ranks = _blocking(Calls.ranks)
    neighbors = _blocking(Calls.neighbors)
    batch_neighbors = _blocking(Calls.batch_neighbors)
    score_rank = _blocking(Calls.score_rank)
    friends = _blocking(Calls.friends)
    distribution = _blocking(Calls.distribution)
    watch_top = _iterating(Calls.watch_top)
    watch_rank = _iterating(Calls.watch_rank)
    export = _iterating(Calls.export)
    diff_revisions = _iterating(Calls.diff_revisions)
    wait_until_readable = _blocking(Calls.wait_until_readable)

    submit = _blocking(Calls.submit)
    apply_scores = _blocking(Calls.apply_scores)
    apply_encoded_scores = _blocking(Calls.apply_encoded_scores)
    adjust_players = _blocking(Calls.adjust_players)
    correct = _blocking(Calls.correct)
    set_metadata = _blocking(Calls.set_metadata)
    remove = _blocking(Calls.remove)
    ban = _blocking(Calls.ban)
    unban = _blocking(Calls.unban)
    move = _blocking(Calls.move)
    void = _blocking(Calls.void)
    history = _iterating(Calls.history)

    player = _blocking(Calls.player)
    ban_player = _blocking(Calls.ban_player)
    unban_player = _blocking(Calls.unban_player)
    erase = _blocking(Calls.erase)
    readmit = _blocking(Calls.readmit)

    create_season = _blocking(Calls.create_season)
    get_season = _blocking(Calls.get_season)
    list_seasons = _iterating(Calls.list_seasons)
    update_season = _blocking(Calls.update_season)
    close_season = _blocking(Calls.close_season)
    prune_season = _blocking(Calls.prune_season)
    delete_season = _blocking(Calls.delete_season)
    list_revisions = _blocking(Calls.list_revisions)
    watch_revisions = _iterating(Calls.watch_revisions)

    create_series = _blocking(Calls.create_series)
    get_series = _blocking(Calls.get_series)
    list_series = _iterating(Calls.list_series)
    update_series = _blocking(Calls.update_series)
    stop_series = _blocking(Calls.stop_series)
    delete_series = _blocking(Calls.delete_series)

    status = _blocking(Calls.status)
    layout = _blocking(Calls.layout)
    verify = _iterating(Calls.verify)
    rebuild = _iterating(Calls.rebuild)
    create_key = _blocking(Calls.create_key)
    list_keys = _blocking(Calls.list_keys)
    revoke_key = _blocking(Calls.revoke_key)
