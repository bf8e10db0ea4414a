"""Lets a command take a group of flags as one dataclass, which Typer alone can't."""

from collections.abc import Callable, Iterator
from dataclasses import is_dataclass
from functools import wraps
from inspect import Parameter, signature
from typing import Any

from gcnkit.cli.flags import PANELS


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer a dataclass's fields in the place of each parameter that has its type."""

    @wraps(command)
    def call(**parsed: object) -> None:
        _call_with_groups(command, parsed)

    flags = sorted(_list_flags(command), key=_place_in_help)
    call.__signature__ = signature(command).replace(parameters=flags)  # type: ignore[attr-defined]
    call.__annotations__ = {flag.name: flag.annotation for flag in flags}
    return call


def _place_in_help(flag: Parameter) -> int:
    """Arguments belong to no group, and so come first and keep their order."""
    panel = flag.annotation.__metadata__[0].rich_help_panel
    return PANELS.index(panel) if panel else -1


def _list_flags(function: Callable[..., Any]) -> Iterator[Parameter]:
    for parameter in signature(function).parameters.values():
        if _is_group(parameter):
            yield from _list_flags(parameter.annotation)
        else:
            yield parameter.replace(kind=Parameter.KEYWORD_ONLY)


def _call_with_groups(function: Callable[..., Any], parsed: dict[str, object]) -> Any:
    keywords = {
        name: _call_with_groups(one.annotation, parsed) if _is_group(one) else parsed[name]
        for name, one in signature(function).parameters.items()
    }
    return function(**keywords)


def _is_group(parameter: Parameter) -> bool:
    return is_dataclass(parameter.annotation)
