"""Says how a repeated create differs from the first, in the API's words."""

from typing import Any

from google.protobuf import json_format
from google.protobuf.message import Message
from msgspec import json

from rankshard.model.season import Season
from rankshard.model.season_messages import from_season
from rankshard.model.series.messages import from_series
from rankshard.model.series.record import Series

_OUTPUT_ONLY = {"state", "revision", "created_at", "problem", "pruned", "stopped_at"}
_LONGEST_VALUE = 120


def between_seasons(found: Season, asked: Season) -> str:
    """Empty if it does not differ."""
    return _between(_settings(from_season(found)), _settings(from_season(asked)))


def between_series(found: Series, asked: Series) -> str:
    return _between(_settings(from_series(found)), _settings(from_series(asked)))


def _settings(message: Message) -> dict[str, Any]:
    fields = json_format.MessageToDict(
        message, always_print_fields_with_no_presence=True, preserving_proto_field_name=True
    )
    fields |= fields.pop("rules", {})
    return {name: value for name, value in fields.items() if name not in _OUTPUT_ONLY}


def _between(found: dict[str, Any], asked: dict[str, Any]) -> str:
    differences = [
        f"{name} is {_shown(name, found.get(name))}, not {_shown(name, asked.get(name))}"
        for name in found | asked
        if found.get(name) != asked.get(name)
    ]
    return f"with other rules: its {'; its '.join(differences)}" if differences else ""


def _shown(name: str, value: Any) -> str:
    if value is None or value == []:
        return "unset"
    if not isinstance(value, str):
        return json.encode(value).decode()[:_LONGEST_VALUE]
    is_enum = value.startswith(prefix := f"{name.upper()}_")
    return value.removeprefix(prefix).lower() if is_enum else value
