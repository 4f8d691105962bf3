"""python -m chaos.launcher KIND JOURNAL [the server's flags], with orders on standard input."""

import importlib
import os
import sys
import threading
import time
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

from msgspec import json

from chaos.launcher import points
from chaos.launcher.bugs import BUGS
from chaos.launcher.orders import Orders
from chaos.launcher.probe import Probe
from rankshard.network import GrpcNetwork

SERVERS = {
    "shard": ("rankshard.shard.main", points.in_shard),
    "coordinator": ("rankshard_coordinator.main", points.in_coordinator),
    "gateway": ("rankshard_gateway.main", points.in_gateway),
}


def follow_orders(probe: Probe) -> None:
    """Ends the process when the harness is gone."""
    planted, bug = ExitStack(), None
    try:
        while True:
            if bug != probe.orders.bug:
                planted.close()
                bug = probe.orders.bug
                for owner, name, replacement in BUGS[bug]() if bug else ():
                    planted.enter_context(patch.object(owner, name, replacement))
            if not (line := sys.stdin.readline()):
                return
            probe.orders = json.decode(line, type=Orders)
    except Exception:
        sys.excepthook(*sys.exc_info())
    finally:
        os._exit(0)


def skew_clock(probe: Probe) -> None:
    # gRPC's core reads the system's clock, so the deadlines that its Python half sets must too.
    true_clock = SimpleNamespace(**vars(time))
    for name, module in list(sys.modules.items()):
        if name.startswith("grpc.") and vars(module).get("time") is time:
            vars(module)["time"] = true_clock
    true_nanoseconds = time.time_ns
    time.time_ns = lambda: true_nanoseconds() + int(probe.orders.skew_seconds * 1e9)
    time.time = lambda: time.time_ns() / 1e9


def dial_through_proxies(probe: Probe) -> None:
    real = GrpcNetwork._channel

    def channel(network: GrpcNetwork, address: str) -> Any:
        return real(network, probe.orders.routes[address])

    patch.object(GrpcNetwork, "_channel", channel).start()


def main() -> None:
    kind, journal, *flags = sys.argv[1:]
    sys.argv[1:] = flags
    probe = Probe(Path(journal), json.decode(sys.stdin.readline(), type=Orders))
    module, add_points = SERVERS[kind]
    add_points(probe)
    skew_clock(probe)
    dial_through_proxies(probe)
    threading.Thread(target=follow_orders, args=(probe,), daemon=True).start()
    importlib.import_module(module).main()


if __name__ == "__main__":
    main()
