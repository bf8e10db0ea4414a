"""The command that repeats a run, or the Python that does where its data was in memory."""

import os
import shlex
import subprocess
from typing import Any

from gcnkit.data.arguments import IN_MEMORY

_COMMANDS = {"fit": "train", "tune": "tune"}
_FLAGS = {"columns": "column", "classes": "class"}  # These are repeated, each time for one.
_NOT_REPEATED = "graph", "progress", "study", "overwrite", "checkpoint"


def repeating(read: dict[str, Any], call: dict[str, Any]) -> str:
    """``read`` has that function's arguments, and ``call`` the next function's under its name."""
    ((function, given),) = call.items()
    given = {name: value for name, value in given.items() if name not in _NOT_REPEATED}
    given = {"seed": 0} | {name: value for name, value in given.items() if value is not IN_MEMORY}
    if any(IN_MEMORY in _each(value) for value in read.values()):
        graph = f"graph = gcnkit.read({_keywords(read)})"
        return f"{graph}\nmodel = gcnkit.{function}(graph, {_keywords(given)})"
    words = ["gcnkit", _COMMANDS[function]]
    for name, values in (read | given).items():
        words += _flag_words(name, values)
    words += ["--out", "repeated"]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def _flag_words(keyword: str, values: Any) -> list[str]:
    name = _FLAGS.get(keyword, keyword.replace("_", "-"))
    if isinstance(values, bool):
        return [f"--{name}" if values else f"--no-{name}"]
    if isinstance(values, dict):
        values = [f"{column}={kind}" for column, kind in values.items()]
    flag = [] if keyword == "data" else [f"--{name}"]
    return [word for value in _each(values) for word in (*flag, str(value))]


def _each(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _keywords(arguments: dict[str, Any]) -> str:
    pairs = ((k, "..." if IN_MEMORY in _each(v) else repr(v)) for k, v in arguments.items())
    return ", ".join(f"{name}={value}" for name, value in pairs)
