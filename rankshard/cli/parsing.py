"""Command lines in which an argument may be a negative number."""

import re
from collections.abc import Callable, Collection, Sequence
from typing import Any, TypeVar

import typer
from typer.core import TyperCommand, TyperOption

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTION = re.compile(r"-\D")


class Commands(typer.Typer):
    """A group of commands. In each, `-5` is an argument and not an unknown option."""

    def command(self, *args: Any, **kwargs: Any) -> Callable[[Function], Function]:
        return super().command(*args, cls=_Command, **kwargs)


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if not ctx.resilient_parsing:
            options = [option for option in self.params if isinstance(option, TyperOption)]
            valued = {name for option in options if not option.is_flag for name in option.opts}
            args = _options_first(args, valued)
        return super().parse_args(ctx, args)


def _options_first(words: Sequence[str], valued: Collection[str]) -> list[str]:
    options: list[str] = []
    arguments: list[str] = []
    remaining = iter(words)
    for word in remaining:
        if word == "--":
            arguments.extend(remaining)
        elif word in valued:
            value = next(remaining, None)
            if value is None:
                # Alone, so that the parser reports the missing value.
                return [word]
            options += [word, value]
        else:
            (options if _OPTION.match(word) else arguments).append(word)
    return [*options, "--", *arguments]
