"""What the commands print. Results go to standard output, and all else to standard error."""

import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NoReturn

import typer

from gcnkit.errors import DataWarning, GcnkitError, InputError, quoted

if TYPE_CHECKING:
    from gcnkit.data.inspection import Inspection

LISTED = 60
_SCORE_NAMES = {"accuracy": "accuracy", "macro_f1": "macro F1", "roc_auc": "ROC AUC"}


@contextmanager
def reporting() -> Iterator[list[str]]:
    """Show the library's notes and warnings, and turn its errors into a message and a status.

    Yields the list of the warnings about the data so far.
    """
    log, handler = logging.getLogger("gcnkit"), logging.StreamHandler(sys.stderr)
    level, doubts = log.level, []

    def show_warning(message: Warning | str, *details: Any, **more: Any) -> None:
        if isinstance(message, DataWarning):
            doubts.append(str(message))
        typer.echo(f"{typer.style('Warning:', fg='yellow')} {message}", err=True)

    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", DataWarning)
            warnings.showwarning = show_warning
            yield doubts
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


def inspection_text(found: "Inspection", warned: int) -> str:
    summary, parts = found.summary, ", ".join(f"{n:,} {part}" for part, n in found.split.items())
    lines = [
        "",
        *summary.lines(),
        f"Features: {found.features:,}." + f" Split: {parts}." * bool(parts),
    ]
    total = summary.nodes - summary.unlabelled
    classes = {name: f"{n:>9,} {n / total:7.1%}" for name, n in summary.classes.items()}
    tables = {"Node columns": found.columns, "Edge columns": found.edge_columns, "Classes": classes}
    for title, rows in tables.items():
        shown = [(quoted(name)[1:-1], text) for name, text in rows.items()]
        if (hidden := len(shown) - LISTED) > 1:
            shown[LISTED - 5 : -5] = [("...", f"{hidden:,} more, which --json lists")]
        width = max((len(name) for name, _ in shown), default=0)
        lines += (
            ["", title, *(f"  {name:{width}}  {text}" for name, text in shown)] if shown else []
        )
    return "\n".join([*lines, "", f"Warnings: {warned}, above." if warned else "No warnings."])


def _fail(message: str, status: int) -> NoReturn:
    typer.echo(f"{typer.style('Error:', fg='red')} {message}", err=True)
    raise typer.Exit(status)
