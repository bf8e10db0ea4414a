"""What the commands print. Results go to standard output, and all else to standard error."""

import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

import typer

from gcnkit.errors import DataWarning, GcnkitError, InputError

_SCORE_NAMES = {"accuracy": "accuracy", "macro_f1": "macro F1", "roc_auc": "ROC AUC"}


@contextmanager
def reporting() -> Iterator[None]:
    """Show the library's notes and warnings, and turn its errors into a message and a status."""
    log, handler = logging.getLogger("gcnkit"), logging.StreamHandler(sys.stderr)
    level = log.level
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", DataWarning)
            warnings.showwarning = _show_warning
            yield
    except InputError as error:
        _fail(str(error), 2)
    except (GcnkitError, OSError) as error:
        _fail(str(error), 1)
    except MemoryError:
        _fail("There is not enough memory.\nTry a smaller --hidden, or fewer --layers.", 1)
    except KeyboardInterrupt:
        _fail("Interrupted.", 1)
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


def score_table(metrics: dict[str, Any]) -> str:
    rows = {part: metrics[part] for part in ("train", "valid", "test")}
    rows |= {f"test, {name} baseline": scores for name, scores in metrics["baselines"].items()}
    keys = [key for key in _SCORE_NAMES if any(key in scores for scores in rows.values())]
    width = max(map(len, rows))
    lines = [
        f"Kept epoch {metrics['best_epoch']} of {len(metrics['history'])}, the best on validation.",
        " " * width + "".join(f"{_SCORE_NAMES[key]:>10}" for key in keys),
    ]
    for name, scores in rows.items():
        cells = (f"{scores[key]:>10.4f}" if key in scores else " " * 10 for key in keys)
        lines += [name.ljust(width) + "".join(cells)] if scores else []
    return "\n".join(lines)


def _show_warning(message: Warning | str, *details: Any, **more: Any) -> None:
    typer.echo(f"{typer.style('Warning:', fg='yellow')} {message}", err=True)


def _fail(message: str, status: int) -> NoReturn:
    typer.echo(f"{typer.style('Error:', fg='red')} {message}", err=True)
    raise typer.Exit(status)
