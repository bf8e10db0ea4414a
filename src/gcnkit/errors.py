"""The errors and warnings that users see.

A message is written with the command's flags. Outside `naming_flags`, it is shown with keywords.
"""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

from gcnkit.keywords import keep_verbatim, reword_for_python

_names_flags: ContextVar[bool] = ContextVar("names_flags", default=False)
_recording: ContextVar[tuple[list[str], bool] | None] = ContextVar("recording", default=None)


class GcnkitError(Exception):
    """A failure whose message is written for the user."""

    def __str__(self) -> str:
        return _word_for_caller(super().__str__())


class InputError(GcnkitError, ValueError):
    """A file, column or argument can't be used. The message names the place and the remedy."""


class WriteError(GcnkitError):
    """The system refused a write. What was there before is unchanged."""


class DataWarning(UserWarning):
    """The input was used, but perhaps not as its author meant."""


@contextmanager
def naming_flags() -> Iterator[None]:
    """Within this, errors and warnings name the command's flags."""
    token = _names_flags.set(True)
    try:
        yield
    finally:
        _names_flags.reset(token)


def _word_for_caller(message: str) -> str:
    return message if _names_flags.get() else reword_for_python(message)


@contextmanager
def recording_warnings(are_shown: bool = True) -> Iterator[list[str]]:
    """Yields the list to which each warning within, on this thread, is added once."""
    messages: list[str] = []
    token = _recording.set((messages, are_shown))
    try:
        yield messages
    finally:
        _recording.reset(token)


def warn(message: str) -> None:
    message = _word_for_caller(message)
    recorded, is_shown = _recording.get() or ([], True)
    if message not in recorded:
        recorded.append(message)
    if is_shown:
        warnings.warn(message, DataWarning, stacklevel=3)


def quote(value: object) -> str:
    """A user's text for a message: in quotes, shortened, and with control characters escaped."""
    text = str(value)
    text = text if len(text) <= 60 else f"{text[:57]}..."
    escaped = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    return keep_verbatim(f'"{escaped}"')


def quote_all(values: Sequence[object], most: int = 8) -> str:
    rest = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(quote(value) for value in values[:most]) + rest


def pluralise(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def check_number(flag: str, value: Any, low: float, high: float, prefix: str = "--") -> None:
    """Check a setting's range. Limits that are integers ask for a whole number."""
    whole = isinstance(low, int)
    is_number = isinstance(value, Integral if whole else Real)
    if is_number and low <= value <= high:  # No conversion to float, which a long integer exceeds.
        return
    limits = f"from {low:g} to {high:,}"
    if high >= 10**9 and not (is_number and value > high):
        limits = f"of at least {low:g}"
    is_long = isinstance(value, int) and abs(value) >= 10**30
    shown = f"{Decimal(value):.3g}" if is_long else keep_verbatim(repr(value))
    what = "a whole number" if whole else "a number"
    raise InputError(f"{prefix}{flag} is {shown}. Use {what} {limits}.")
