"""A call's arguments as plain values, from which a report can say how to repeat it."""

import os
from collections.abc import Callable
from inspect import signature
from typing import Any

import numpy as np

IN_MEMORY = None  # Stands for a frame, a graph or a matrix.


def described(function: Callable[..., Any], values: dict[str, Any]) -> dict[str, Any]:
    """Those of ``values`` that ``function`` takes, and that are not at their defaults."""
    return {
        name: plain
        for name, parameter in signature(function).parameters.items()
        if values.get(name) is not None
        and (plain := _plain(values[name])) not in ([], {})
        and (plain is IN_MEMORY or plain != parameter.default)
    }


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, dict) and all(isinstance(item, str) for item in value.values()):
        return {str(key): item for key, item in value.items()}
    if isinstance(value, str | os.PathLike):
        return os.fsencode(value).decode(errors="replace")
    value = value.item() if isinstance(value, np.generic) else value
    return value if isinstance(value, int | float) else IN_MEMORY
