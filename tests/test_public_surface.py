"""What programs may rely on. ``public_surface.txt`` may gain names, but never lose or change one.

Run as a program, this file prints today's lines.
"""

import inspect
from pathlib import Path

import typer.main

import gcnkit
from gcnkit import nn
from gcnkit.cli.commands import app

OPAQUE = {"Graph": ["num_nodes", "adjacency"]}  # Its other attributes are the package's own.
MADE_FOR_YOU = "Adjacency", "Graph", "Model"  # Users don't call these classes.


def parameters(name, function):
    for place, one in enumerate(inspect.signature(function).parameters.values()):
        if one.name != "self":
            where = "by name" if one.kind is one.KEYWORD_ONLY else f"at {place}"
            default = "" if one.default is one.empty else f"={one.default!r}"
            yield f"{name}({one.name}{default}) {where}"


def python_surface(module):
    for short in module.__all__:
        thing, name = getattr(module, short), f"{module.__name__}.{short}"
        yield name
        if inspect.isfunction(thing):
            yield from parameters(name, thing)
        elif inspect.isclass(thing) and not issubclass(thing, Exception):
            yield from () if short in MADE_FOR_YOU else parameters(name, thing)
            own = {k for c in thing.__mro__ if c.__module__.startswith("gcnkit") for k in vars(c)}
            for member in OPAQUE.get(short) or sorted(k for k in own if not k.startswith("_")):
                yield f"{name}.{member}"
                if inspect.isroutine(method := getattr(thing, member)) and short not in OPAQUE:
                    yield from parameters(f"{name}.{member}", method)


def surface():
    commands = typer.main.get_command(app).commands
    flags = [
        " ".join(["gcnkit", name, *sorted(option for p in command.params for option in p.opts)])
        for name, command in commands.items()
    ]
    return [*python_surface(gcnkit), *python_surface(nn), *flags]


def test_the_public_surface_is_the_pinned_one():
    assert surface() == Path(__file__).with_name("public_surface.txt").read_text().splitlines()


if __name__ == "__main__":
    print(*surface(), sep="\n")
