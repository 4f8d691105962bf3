"""Sends Valkey commands that were encoded beforehand, and parses no reply: only it works."""

import selectors
import socket
import time
from collections.abc import Iterable
from contextlib import ExitStack

SILENCE_SECONDS = 60

# A pipeline's commands, and the bytes that only the end of its replies has.
Pipeline = tuple[bytes, bytes]


def encode(*words: bytes | str | int) -> bytes:
    parts = [word if isinstance(word, bytes) else str(word).encode() for word in words]
    return b"*%d\r\n%b" % (len(parts), b"".join([b"$%d\r\n%b\r\n" % (len(x), x) for x in parts]))


def pipeline(commands: Iterable[bytes]) -> Pipeline:
    return b"".join(commands) + encode("PING"), b"+PONG\r\n"


def drive(
    address: tuple[str, int], pipelines: Iterable[Pipeline], connections: int, seconds: float
) -> list[float]:
    """Until the time or the pipelines run out. Returns how long each took."""
    waiting, latencies = iter(pipelines), list[float]()
    deadline = time.perf_counter() + seconds
    # For each connection at work: when it sent, the end that it awaits, and the end so far.
    busy: dict[socket.socket, tuple[float, bytes, bytes]] = {}

    def send(link: socket.socket) -> None:
        now = time.perf_counter()
        if now < deadline and (own := next(waiting, None)):
            link.sendall(own[0])
            busy[link] = now, own[1], b""

    with ExitStack() as stack, selectors.DefaultSelector() as selector:
        for _ in range(connections):
            link = stack.enter_context(socket.create_connection(address))
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            selector.register(link, selectors.EVENT_READ, link)
            send(link)
        received = memoryview(bytearray(2**20))
        while busy:
            if not (events := selector.select(SILENCE_SECONDS)):
                raise RuntimeError("Valkey has stopped answering")
            for ready, _ in events:
                link = ready.data
                if not (size := link.recv_into(received)):
                    raise RuntimeError("Valkey hung up")
                sent_at, end, tail = busy.pop(link)
                tail = (tail + received[max(size - len(end), 0) : size])[-len(end) :]
                if tail == end:
                    latencies.append(time.perf_counter() - sent_at)
                    send(link)
                else:
                    busy[link] = sent_at, end, tail
    return latencies
