"""The command that repeats a run, or the Python that does where its data was in memory."""

import os
import shlex
import subprocess
from typing import Any

from gcnkit.data.arguments import IN_MEMORY, CallRecord
from gcnkit.keywords import PLURALS

_COMMANDS = {"fit": "train", "tune": "tune"}
_FLAGS = {keyword: flag for flag, keyword in PLURALS.items()}
_NOT_REPEATED = "progress", "started"


def format_command(read: CallRecord, call: dict[str, CallRecord]) -> str:
    """``read`` has that function's arguments, and ``call`` the next function's under its name."""
    ((function, given),) = call.items()
    given = {name: value for name, value in given.items() if name not in _NOT_REPEATED}
    if given.get("device") is IN_MEMORY:
        given.pop("device", None)
    given = {"seed": 0} | given
    if any(IN_MEMORY in _as_list(value) for value in (read | given).values()):
        graph = f"graph = gcnkit.read({_format_keywords(read)})"
        return f"{graph}\nmodel = gcnkit.{function}(graph, {_format_keywords(given)})"
    words = ["gcnkit", _COMMANDS[function]]
    for name, values in (read | given).items():
        words += _format_flag(name, values)
    words += ["--out", "repeated"]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def _format_flag(keyword: str, values: Any) -> list[str]:
    name = _FLAGS.get(keyword, keyword.replace("_", "-"))
    if isinstance(values, bool):
        return [f"--{name}" if values else f"--no-{name}"]
    if isinstance(values, dict):
        values = [f"{column}={kind}" for column, kind in values.items()]
    flag = [] if keyword == "data" else [f"--{name}"]
    return [word for value in _as_list(values) for word in (*flag, str(value))]


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _format_keywords(arguments: CallRecord) -> str:
    pairs = ((k, "..." if IN_MEMORY in _as_list(v) else repr(v)) for k, v in arguments.items())
    return ", ".join(f"{name}={value}" for name, value in pairs)
