"""Notes, warnings and errors, on standard error."""

import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

import typer

from gcnkit.errors import DataWarning, GcnkitError, InputError, naming_flags


@contextmanager
def reporting() -> Iterator[None]:
    """Show the library's notes, warnings and errors, with flags in the place of keywords."""
    with naming_flags(), _telling_all():
        yield


@contextmanager
def _telling_all() -> Iterator[None]:
    """An error becomes a message and an exit status."""
    log = logging.getLogger("gcnkit")
    handler = logging.StreamHandler(sys.stderr)
    level = log.level
    doubts: list[str] = []

    def show_warning(message: Warning | str, *details: Any, **more: Any) -> None:
        if str(message) in doubts:  # Each fold would repeat it.
            return
        if isinstance(message, DataWarning):
            doubts.append(str(message))
        tell(f"{typer.style('Warning:', fg='yellow')} {message}")

    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", DataWarning)
            warnings.showwarning = show_warning
            yield
    except InputError as error:
        _fail(str(error), 2)
    except (GcnkitError, OSError) as error:
        _fail(str(error), 1)
    except MemoryError:
        _fail(
            "There is not enough memory.\nTry --batch-size, a smaller --hidden or fewer --layers.",
            1,
        )
    except KeyboardInterrupt:
        _fail("Interrupted.", 1)
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


def tell(message: str) -> None:
    typer.echo(message, file=sys.stderr)  # `err=True` may write past a `Forgiving` stream.


def tell_error(message: str) -> None:
    tell(f"{typer.style('Error:', fg='red')} {message}")


def _fail(message: str, status: int) -> NoReturn:
    tell_error(message)
    raise typer.Exit(status)
