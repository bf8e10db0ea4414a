"""An MkDocs hook, which writes the command line's reference from the commands themselves."""

import html
import inspect
from collections.abc import Iterator
from itertools import groupby
from typing import Any, get_args

import typer

from gcnkit.cli.commands import app

MARK = "<!-- commands -->"


def on_page_markdown(markdown: str, **_: Any) -> str:
    if MARK not in markdown:
        return markdown
    commands = typer.main.get_command(app).commands
    return markdown.replace(MARK, "\n".join(map("\n".join, map(describe, commands.values()))))


def describe(command: Any) -> Iterator[str]:
    parameters = inspect.signature(command.callback).parameters
    yield f"## `gcnkit {command.name}`\n\n{command.help}"
    for group, flags in groupby(command.params, name_group):
        yield f"\n| {group} | |\n|---|---|"
        for flag in flags:
            has_default = flag.show_default and flag.default not in (None, False)
            default = f" Default: `{flag.default}`." if has_default else ""
            choices = ", ".join(list_choices(parameters[flag.name].annotation))
            text = f"{html.escape(flag.help)}{choices and f' One of {choices}.'}{default}"
            yield f"| {write_usage(flag)} | {text} |"
    yield ""


def list_choices(annotation: Any) -> Iterator[str]:
    """The words of any ``Literal`` within it."""
    for part in get_args(annotation):
        yield from [f"`{part}`"] if isinstance(part, str) else list_choices(part)


def name_group(flag: Any) -> str:
    return flag.rich_help_panel or f"{flag.param_type_name.capitalize()}s"


def write_usage(flag: Any) -> str:
    if flag.param_type_name == "argument":
        return f"`{flag.metavar}`"
    value = f" {flag.metavar}" if flag.metavar else ""
    return ", ".join(f"`{name}{value}`" for name in (*flag.opts, *flag.secondary_opts))
