"""python -m chaos.launcher KIND JOURNAL [the server's flags], with orders on standard input."""

import importlib
import os
import sys
import threading
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from time import time as true_time
from types import SimpleNamespace
from typing import Any

from msgspec import json
from msgspec.structs import replace

from chaos.bugs import planted
from chaos.checker.history import JournalRecord, Reached
from chaos.launcher.orders import Orders
from chaos.witness import servers as witness
from rankshard.control.store import Stored
from rankshard.failpoints import Failpoint

SERVERS = {
    "shard": "rankshard.shard.main",
    "coordinator": "rankshard_coordinator.main",
    "gateway": "rankshard_gateway.main",
}


class Probe:
    def __init__(self, journal: Path) -> None:
        self._orders = json.decode(sys.stdin.readline(), type=Orders)
        self._journal = journal.open("ab", buffering=0)
        self._sent_at = 0.0

    def arm(self, stack: ExitStack) -> None:
        # A crash comes before the record of what is about to happen, and after that of what has.
        crashes = {point: point.armed(partial(self._crash_at, point)) for point in Failpoint}
        for each in (
            crashes.pop(Failpoint.BEFORE_PUBLISH),
            Failpoint.BEFORE_PUBLISH.armed(self._propose),
            Failpoint.AFTER_PUBLISH.armed(self._publish),
            *witness.watching_shards(self._record, true_time),
            *crashes.values(),
            Failpoint.ADDRESS.armed(lambda address: self._orders.routes[address]),
        ):
            stack.enter_context(each)

    def skew_clock(self) -> None:
        # gRPC's core reads the system's clock, so the deadlines that its Python half sets must too.
        true_clock = SimpleNamespace(**vars(time))
        for name, module in list(sys.modules.items()):
            if name.startswith("grpc.") and vars(module).get("time") is time:
                vars(module)["time"] = true_clock
        time.time_ns = lambda: true_clock.time_ns() + int(self._orders.skew_seconds * 1e9)
        time.time = lambda: time.time_ns() / 1e9

    def follow_orders(self) -> None:
        """Ends the process when the harness is gone."""
        try:
            while True:
                with planted(bug := self._orders.bug):
                    while self._orders.bug == bug:
                        if not (line := sys.stdin.readline()):
                            return
                        self._orders = json.decode(line, type=Orders)
        except Exception:
            sys.excepthook(*sys.exc_info())
        finally:
            os._exit(0)

    def _crash_at(self, point: Failpoint, value: Any = None, *_: object) -> Any:
        if (orders := self._orders).point == point:
            self._orders = replace(orders, point=None)
            self._record(Reached(true_time(), point))
            os.kill(os.getpid(), orders.signal)
        return value

    def _propose(self, manifests: list[Stored]) -> None:
        self._sent_at = true_time()
        for stored in manifests:
            self._record(witness.proposal(self._sent_at, stored))

    def _publish(self, stored: Stored) -> None:
        self._record(witness.publication(true_time(), self._sent_at, stored))

    def _record(self, record: JournalRecord) -> None:
        self._journal.write(json.encode(record) + b"\n")


def main() -> None:
    kind, journal, *flags = sys.argv[1:]
    sys.argv[1:] = flags
    server, probe = importlib.import_module(SERVERS[kind]), Probe(Path(journal))
    probe.skew_clock()
    with ExitStack() as stack:
        probe.arm(stack)
        threading.Thread(target=probe.follow_orders, daemon=True).start()
        server.main()


if __name__ == "__main__":
    main()
