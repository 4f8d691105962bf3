"""Stands in for `rankshard.testing` where only the client is installed."""

raise ModuleNotFoundError(
    "rankshard.testing runs the servers, and rankshard-client has none. Install the full rankshard "
    "beside it: pip install from the same repository, without #subdirectory=clients/python",
)
