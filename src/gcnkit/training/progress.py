"""Showing epochs on standard error: a bar on a terminal, and otherwise a line for each."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from gcnkit.data.split import PARTS
from gcnkit.training.loop import Epoch


@contextmanager
def epoch_display(total: int, shown: bool) -> Iterator[Callable[[Epoch], None]]:
    if not shown:
        yield lambda epoch: None
    elif not sys.stderr.isatty():
        yield lambda epoch: print(
            f"epoch {epoch.epoch:>{len(str(total))}}/{total}  {_figures(epoch)}",
            file=sys.stderr,
            flush=True,
        )
    else:
        count = MofNCompleteColumn()
        columns = BarColumn(), count, TextColumn("{task.description}"), TimeRemainingColumn()
        with Progress(*columns, console=Console(stderr=True), refresh_per_second=4) as bar:
            task = bar.add_task("", total=total)
            yield lambda epoch: bar.update(task, completed=epoch.epoch, description=_figures(epoch))
            bar.update(task, total=bar.tasks[0].completed)  # Training may have stopped early.


def _figures(epoch: Epoch) -> str:
    parts = [(part, getattr(epoch, part)) for part in PARTS]
    scores = [f"{part} {scores['accuracy']:.4f}" for part, scores in parts if scores]
    return "  ".join([f"loss {epoch.loss:.4f}", *scores])
