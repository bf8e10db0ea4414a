"""The order of saving: the model first, somewhere if not where it was asked for; then pictures."""

import secrets
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import pandas as pd

from gcnkit.atomic import new_file
from gcnkit.errors import GcnkitError, warn
from gcnkit.model.state import State
from gcnkit.model.storage.folder import REPORT, write_folder
from gcnkit.report import page
from gcnkit.report.embedding_map import embedding_map, mapped_rows

HUGE = 2 * 10**6  # Nodes, from which on only `explain` says what matters overall.


def save_model(
    state: State,
    predict: Callable[[], pd.DataFrame],
    folder: Path,
    overwrite: bool,
    spare_places: Sequence[Path] = (),
) -> None:
    """If that fails, the model goes into one of ``spare_places``, or the temporary folder."""
    predictions = None
    try:
        predictions = predict()
        write_folder(folder, state, predictions, overwrite)
    except Exception as error:
        cause = _describe(error)
        if not isinstance(error, GcnkitError):
            cause = f"{folder} could not be saved: {cause}."
        if rescued := _rescue(state, predictions, folder.name, spare_places):
            raise GcnkitError(f"{cause}\nThe trained model is kept in {rescued}.") from error
        raise GcnkitError(f"{cause}\nNo other place could take the model either.") from error
    write_report(state, folder)


def write_report(state: State, folder: Path) -> None:
    """Draw the report of the model in ``folder``. A failure here costs nothing else."""
    try:
        rows, colours = mapped_rows(state.dataset, state.objective)
        points = embedding_map(state.embed(state.dataset, rows), colours)
        importance = state.measure_importance(True) if state.dataset.num_nodes < HUGE else []
        report = page.report(state.metrics, state.findings, points, importance)
        with new_file(folder / REPORT) as staged:
            staged.write_text(report, encoding="utf-8", errors="backslashreplace", newline="\n")
    except Exception as error:
        warn(f"The model is saved in {folder}, but without its report: {_describe(error)}")


def _rescue(
    state: State, predictions: pd.DataFrame | None, name: str, places: Sequence[Path]
) -> Path | None:
    places = list(places)
    with suppress(OSError):  # There is none where every disk is full.
        places.append(Path(tempfile.gettempdir()))
    for place in places:
        folder = place / f"{name[:50]}-rescued-{secrets.token_hex(4)}"
        with suppress(Exception):
            folder.mkdir(mode=0o700)  # It holds the user's data, in a place that may be shared.
            # The predictions can be made again, and may be what failed.
            for table in [None] if predictions is None else [predictions, None]:
                with suppress(Exception):
                    write_folder(folder, state, table, overwrite=False)
                    return folder
            folder.rmdir()
    return None


def _describe(error: Exception) -> str:
    if isinstance(error, GcnkitError):
        return str(error)
    if isinstance(error, MemoryError):
        return "there is not enough memory"
    return f"{type(error).__name__}: {error}"
