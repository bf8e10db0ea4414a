"""Resuming a run that has finished: making sure that it was this very run."""

import logging
import warnings
from pathlib import Path

import numpy as np
import torch

from gcnkit.atomic import remove_leftovers
from gcnkit.data.arguments import CallRecord
from gcnkit.data.datasets import Dataset, LinkDataset
from gcnkit.errors import DataWarning, InputError
from gcnkit.model.state import State
from gcnkit.model.storage.digest import digest_data
from gcnkit.model.storage.folder import REPORT, read_folder
from gcnkit.model.storage.saving import write_report
from gcnkit.model.storage.stored_dataset import stored_arrays, stored_ids

log = logging.getLogger(__name__)

_REMEDY = "Pass --overwrite to train again and replace it, or choose another --out."


def resume_finished_run(
    folder: Path, dataset: Dataset, call: CallRecord, folds: int | None
) -> State:
    """The model in ``folder``, if this call made it from this data, to its end."""
    state = read_folder(folder, torch.device("cpu"))
    if state.findings.get("call") != call or state.is_interrupted:
        raise InputError(
            f"{folder} holds a model of another run, and there is no checkpoint to resume.\n"
            f"{_REMEDY}"
        )
    if "data" in state.findings:
        is_same_data = state.findings["data"] == digest_data(dataset)
    else:
        is_same_data = _matches_stored_data(state, dataset, folds)
    if not is_same_data:
        raise InputError(
            f"The data has changed since the model in {folder} was trained.\n{_REMEDY}"
        )
    log.info(f"{folder} is finished already, so there is nothing to resume.")
    remove_leftovers(folder)
    if not (folder / REPORT).exists():  # The run may have ended while that was drawn.
        write_report(state, folder)
    return state


def _matches_stored_data(state: State, dataset: Dataset, folds: int | None) -> bool:
    """A model of format 1 has no digest, but it has the data itself, in its encoded form."""
    table, findings = dataset.features.table, state.findings
    columns = {name for name, _ in findings["columns"]}
    if table and not findings["more_columns"] and not columns.issuperset(table.columns):
        return False
    try:
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            found = _encode_as_stored(state, dataset, folds)
    except InputError:
        return False
    arrays = stored_arrays(found)
    stored = state.dataset
    return (
        stored_ids(found).equals(stored_ids(stored))
        and found.labels.names == stored.labels.names
        and (found.edges.weight is None) == (stored.edges.weight is None)
        and found.edges.directed == stored.edges.directed
        and all(_is_equal(arrays.get(name), array) for name, array in stored_arrays(stored).items())
    )


def _encode_as_stored(state: State, dataset: Dataset, folds: int | None) -> Dataset:
    dataset = dataset.prepare_examples(state.seed) if isinstance(dataset, LinkDataset) else dataset
    holdout = dataset.holdout(state.seed)
    split = holdout.split() if folds is None else holdout.folds(folds)[1]
    if state.encoder.identities and dataset.features.matrix is None:
        matrix = state.dataset.features.matrix
        assert matrix is not None
    else:
        matrix = state.encoder.encode(dataset.features, dataset.num_listed_rows, dataset.name)
    return dataset.with_encoding(matrix, split)


def _is_equal(found: np.ndarray | None, stored: np.ndarray) -> bool:
    if found is None or found.shape != stored.shape:
        return False
    if stored.dtype == np.float32:  # Encoding may round the last bit otherwise on this machine.
        return np.allclose(found, stored, rtol=3e-7, atol=0, equal_nan=True)
    return np.array_equal(found, stored, equal_nan=True)
