"""The files that the supervisor keeps in a data folder."""

import fcntl
import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from rankshard.client.target import CLIENT_FILE
from rankshard.errors import FailedPrecondition


@contextmanager
def claim(data: Path) -> Iterator[None]:
    """Holds the folder for one supervisor. The system lifts the lock however that ends."""
    data.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (data / "up.lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise FailedPrecondition(
                f"a cluster is already running in {data}; stop it, or give another --data"
            ) from None
        for name in ("logs", "pids"):
            (data / name).mkdir(exist_ok=True)
        _forget_run(data)
        try:
            yield
        finally:
            _forget_run(data)


def write_variables(path: Path, variables: Mapping[str, str]) -> None:
    write_private(path, "".join(f"{name}={value}\n" for name, value in variables.items()))


def write_private(path: Path, text: str) -> None:
    """The file appears whole, with mode 0600."""
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=".")
    with os.fdopen(descriptor, "w", encoding="utf-8") as file:
        file.write(text)
    Path(draft).replace(path)


def _forget_run(data: Path) -> None:
    for path in (data / CLIENT_FILE, *(data / "pids").iterdir()):
        path.unlink(missing_ok=True)
