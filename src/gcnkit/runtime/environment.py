"""Settings that PyTorch takes only from the environment."""

import os
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def defaulting_variable(name: str, value: str | None) -> Iterator[None]:
    """Set a variable for a while, unless the user has set it or ``value`` is None."""
    if value is None or name in os.environ:
        yield
        return
    os.environ[name] = value
    try:
        yield
    finally:
        os.environ.pop(name, None)
