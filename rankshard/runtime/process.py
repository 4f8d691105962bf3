"""What every server process does around its own work: logs, signals and the event loop."""

import asyncio
import gc
import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, TypeVar

import uvloop
from msgspec import json

from rankshard.errors import RankshardError
from rankshard.runtime import tuning
from rankshard.runtime.heap import keep_freed_memory, release_freed_memory
from rankshard.runtime.monitoring import Monitor, monitored
from rankshard.settings import ServerSettings

Settings = TypeVar("Settings", bound=ServerSettings)


_log = logging.getLogger(__name__)


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage().encode(errors="replace").decode(),
        }
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.encode(line).decode()


def run_server(
    role: str,
    settings: Settings,
    serve: Callable[[Settings, asyncio.Event, Monitor], Coroutine[Any, Any, None]],
) -> None:
    """`serve` is given an event that says when to stop."""
    keep_freed_memory()
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines())
    logging.basicConfig(level=logging.INFO, handlers=[handler])
    logging.captureWarnings(True)
    # gRPC's core writes lines that are not JSON, one for each stranger's failed handshake.
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    # It quotes the lines of a malformed request, and one of them may hold a key.
    logging.getLogger("aiohttp.server").addFilter(_is_not_malformed_request)
    logging.getLogger("grpc._cython.cygrpc").addFilter(_is_not_caller_leaving)
    if settings.exit_with_stdin:
        threading.Thread(target=_exit_with_stdin, daemon=True).start()
    # Reads on the loop should not wait long for a worker thread.
    sys.setswitchinterval(0.001)
    # Collecting by count would scan each batch many times over, so it goes by the clock.
    gc.freeze()
    gc.disable()

    async def main() -> None:
        stopping = asyncio.Event()
        _tidy(1, time.process_time(), tuning.FULL_COLLECTION_SECONDS)
        if settings.beat_on_stdout:
            os.set_blocking(sys.stdout.fileno(), False)
            _beat()
        workers = ThreadPoolExecutor(thread_name_prefix="worker", initializer=_give_way)
        asyncio.get_running_loop().set_default_executor(workers)
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stopping.set)
        async with monitored(settings, role) as monitor:
            await serve(settings, stopping, monitor)
        # gRPC says that it has stopped before its calls have ended, and logs any that is cancelled.
        if ending := asyncio.all_tasks() - {asyncio.current_task()}:
            await asyncio.wait(ending, timeout=tuning.LAST_TASKS_SECONDS)

    try:
        uvloop.run(main())
    except RankshardError as error:
        _log.error("%s", error)
        sys.exit(1)
    except Exception:
        _log.exception("the %s failed", role)
        sys.exit(1)


def _is_not_malformed_request(record: logging.LogRecord) -> bool:
    error = record.exc_info[1] if record.exc_info else None
    return type(error).__module__ != "aiohttp.http_exceptions"


def _is_not_caller_leaving(record: logging.LogRecord) -> bool:
    """gRPC logs a traceback if a caller leaves in the instant that it is sent something."""
    return not (record.exc_info and type(record.exc_info[1]).__name__ == "ExecuteBatchError")


def _tidy(second: int, cpu_before: float, next_full_second: int) -> None:
    is_calm = time.process_time() - cpu_before < tuning.CALM_CPU_SECONDS
    if second < next_full_second:
        gc.collect(0 if second % tuning.MIDDLE_COLLECTION_SECONDS else 1)
    else:
        started = time.thread_time()
        gc.collect()
        rest = int((time.thread_time() - started) / tuning.FULL_COLLECTION_SHARE)
        next_full_second += min(
            max(rest, tuning.FULL_COLLECTION_SECONDS), tuning.LONGEST_UNCOLLECTED_SECONDS
        )
    if second % (tuning.RELEASE_SECONDS if is_calm else tuning.BUSY_RELEASE_SECONDS) == 0:
        release_freed_memory()
    loop = asyncio.get_running_loop()
    loop.call_later(1, _tidy, second + 1, time.process_time(), next_full_second)


def _beat() -> None:
    """From the loop, so that it stops if that does."""
    with suppress(OSError):
        os.write(sys.stdout.fileno(), b".")
    asyncio.get_running_loop().call_later(1, _beat)


def _give_way() -> None:
    # Only Linux has a priority for each thread.
    if sys.platform == "linux":
        os.nice(tuning.WORKER_NICENESS)


def _exit_with_stdin() -> None:
    while os.read(sys.stdin.fileno(), 4096):
        pass
    # Nothing needs saving: a server must survive being killed at any moment.
    os._exit(0)
