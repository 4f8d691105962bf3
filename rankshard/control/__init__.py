"""The control store: who leads, which shards are alive, and the published manifests."""

from pathlib import Path

from rankshard.control.store import ControlStore
from rankshard.settings import ServerSettings


async def open_control(settings: ServerSettings) -> ControlStore:
    """etcd if the settings name it, else SQLite. etcd need not be up yet."""
    if settings.etcd:
        from rankshard.control.etcd.control import EtcdControl
        from rankshard.control.etcd.endpoints import Endpoints

        return EtcdControl(Endpoints.from_settings(settings), settings.etcd_prefix)

    from rankshard.control.sqlite.control import SqliteControl

    return await SqliteControl.open(Path(settings.data) / "control.db")
