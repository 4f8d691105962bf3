"""Command lines in which an argument may be a negative number, and no option is given twice."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import typer
from typer.core import TyperCommand, TyperGroup, TyperOption

from rankshard.errors import without_secrets

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTION = re.compile(r"-(?!\.?\d).")


class Commands(typer.Typer):
    """A group of commands. In each, `-5` is an argument and not an unknown option."""

    def command(self, *args: Any, **kwargs: Any) -> Callable[[Function], Function]:
        return super().command(*args, cls=_Command, **kwargs)


class Program(TyperGroup):
    """What comes before a command's name."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if not ctx.resilient_parsing:
            _separate(self.params, args, ends_at_argument=True)
        with _discreetly():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        with _discreetly():
            return super().invoke(ctx)


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if not ctx.resilient_parsing:
            args = _separate(self.params, args)
        return super().parse_args(ctx, args)


@contextmanager
def _discreetly() -> Iterator[None]:
    """The parser quotes words that it cannot place, and one may be a URL with a password."""
    try:
        yield
    except typer.TyperException as error:
        error.message = without_secrets(error.message)
        raise


def _separate(
    parameters: Sequence[object], words: Sequence[str], *, ends_at_argument: bool = False
) -> list[str]:
    """The options, then `--`, then the arguments."""
    declared = [each for each in parameters if isinstance(each, TyperOption)]
    by_name = {name: each for each in declared for name in (*each.opts, *each.secondary_opts)}
    options: list[str] = []
    arguments: list[str] = []
    given: set[TyperOption] = set()
    remaining = iter(words)
    for word in remaining:
        if word == "--":
            arguments.extend(remaining)
        elif not _OPTION.match(word):
            arguments += [word, *remaining] if ends_at_argument else [word]
        elif option := by_name.get(word.partition("=")[0]):
            if option in given and not option.multiple:
                raise typer.BadParameter("it is given twice", param=option)
            given.add(option)
            options.append(word)
            if word in by_name and not option.is_flag:
                if (value := next(remaining, None)) is None:
                    # Alone, so that the parser reports the missing value.
                    return [word]
                options.append(value)
        else:
            options.append(word)
    return [*options, "--", *arguments]
