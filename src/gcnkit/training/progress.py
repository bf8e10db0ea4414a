"""Showing epochs on standard error: a bar on a terminal, and otherwise a line for each."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from gcnkit.data.splits.parts import PARTS
from gcnkit.metrics.scores import NAMES
from gcnkit.training.loop import Callback, Epoch


@contextmanager
def epoch_display(total: int, key: str, shown: bool, passing: bool = False) -> Iterator[Callback]:
    """``key`` is the score to show. A ``passing`` run leaves nothing on the screen."""
    if not shown or sys.stderr is None or (passing and not sys.stderr.isatty()):
        yield lambda epoch: None
    elif not sys.stderr.isatty():
        yield lambda epoch: _print_line(epoch, total, key)
    else:
        count = MofNCompleteColumn()
        console = Console(stderr=True)
        columns = BarColumn(), count, TextColumn("{task.description}"), TimeRemainingColumn()
        with Progress(*columns, console=console, refresh_per_second=4, transient=passing) as bar:
            task = bar.add_task("", total=total)
            parts = PARTS[: 2 if passing else 3]
            yield lambda epoch: bar.update(
                task, completed=epoch.epoch, description=_figures(epoch, key, parts)
            )
            bar.update(task, total=bar.tasks[0].completed)  # Training may have stopped early.


def _print_line(epoch: Epoch, total: int, key: str) -> None:
    line = f"epoch {epoch.epoch:>{len(str(total))}}/{total}  {_figures(epoch, key)}"
    with suppress(OSError):  # Training matters more than a closed pipe or a full log.
        print(line, file=sys.stderr, flush=True)


def _figures(epoch: Epoch, key: str, parts: tuple[str, ...] = PARTS) -> str:
    found = {part: getattr(epoch, part).get(key) for part in parts}
    scores = [f"{part} {score:.4f}" for part, score in found.items() if score is not None]
    return f"loss {epoch.loss:.4f}  {NAMES[key]}: {'  '.join(scores)}"
