"""The model folder. It holds safetensors, Parquet, JSON, CSV and HTML, and no code."""

import errno
import json
import re
import shutil
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import safetensors.numpy
import torch

from gcnkit.atomic import check_writable, is_hidden_work, new_folder, recover, remove_leftovers
from gcnkit.data.datasets import ClipDataset, DatabaseDataset, Dataset, SingleGraphDataset
from gcnkit.data.io.array_files.numpy_files import as_array
from gcnkit.data.io.tables import parquet
from gcnkit.data.records.labels import Classes
from gcnkit.errors import GcnkitError, InputError
from gcnkit.inference import inference_for
from gcnkit.model.answering.output import write_csv
from gcnkit.model.state import State
from gcnkit.model.storage import manifest
from gcnkit.model.storage.migrations import upgrade_manifest
from gcnkit.model.storage.schema import MODEL, ModelFacts
from gcnkit.model.storage.stored_database import TABLE_FILE
from gcnkit.model.storage.stored_dataset import (
    restore_dataset,
    restore_examples,
    stored_arrays,
    stored_ids,
)
from gcnkit.model.storage.stored_examples import (
    collect_database_facts,
    list_bases,
    restore_database_dataset,
    write_tables,
)
from gcnkit.model.storage.stored_predictor import (
    BlendFacts,
    list_weights,
    load_weights,
    restore_blend,
    restore_ranker,
)
from gcnkit.objectives import OBJECTIVES
from gcnkit.runtime import resources
from gcnkit.runtime.seeding import seed_weights
from gcnkit.training.storage.schema import Json, Unknown

WEIGHTS = "model.safetensors"
ARRAYS = "graph.safetensors"
NODES = "nodes.parquet"
FEATURES = "features.npy"  # Dense ones, which may be too large to hold in memory.
METRICS = "metrics.json"
FINDINGS = "findings.json"
NEEDED = WEIGHTS, ARRAYS, FEATURES, NODES, METRICS, FINDINGS
# Users may edit or delete these.
PREDICTIONS = "predictions.csv"
REPORT = "report.html"
# These are in the folder only where they can't lie beside it.
CHECKPOINT = "gcnkit.checkpoint"
STUDY = "gcnkit.study"

_NO_MEMORY = re.compile(r"allocate memory|(out of|not enough|GiB of) memory|bad.alloc", re.I)


def check_destination(folder: Path, overwrite: bool) -> None:
    """Refuse a place where writing a model would lose something, or can't work."""
    check_writable(folder)
    if _holds_current_folder(folder):
        raise InputError(f"{folder} holds the current folder.\nName a folder for the model alone.")
    # A killed save may have left the only copy of a model. That stays until another is saved.
    remove_leftovers(folder, keep=manifest.is_model)
    is_empty = folder.is_dir() and all(map(_is_incidental, folder.iterdir()))
    if is_empty or not folder.exists():
        return
    if not manifest.is_model(folder):
        raise InputError(
            f"{folder} exists and is not a gcnkit model, so even --overwrite keeps it.\n"
            "Choose another --out."
        )
    if not overwrite:
        raise InputError(
            f"{folder} holds a model already.\n"
            "Pass --overwrite (in Python, overwrite=True) to replace it, or choose another folder."
        )


def write_folder(
    folder: Path, state: State, predictions: pd.DataFrame | None, overwrite: bool
) -> None:
    """All but the report. That of a model which is replaced goes with it."""
    check_destination(folder, overwrite)
    old_tables = filter(TABLE_FILE.fullmatch, (path.name for path in folder.glob("*")))
    with new_folder(folder, outdated=(PREDICTIONS, REPORT, *old_tables)) as staged:
        tables = _write_dataset(staged, state.dataset)
        _write_arrays(staged / WEIGHTS, list_weights(state.predictor))
        for name in WEIGHTS, ARRAYS:
            shutil.copymode(staged / NODES, staged / name)  # safetensors lets only the owner read.
        manifest.write_json(staged / METRICS, state.metrics)
        manifest.write_json(staged / FINDINGS, state.findings)
        if predictions is not None:
            write_csv(predictions, staged / PREDICTIONS)
        manifest.write_manifest(staged, MODEL.write(_collect_facts(state)), [*NEEDED, *tables])
        check_destination(folder, overwrite)
    remove_leftovers(folder)


def read_folder(folder: Path, device: torch.device) -> State:
    recover(folder)
    try:
        content = manifest.read_manifest(folder, NEEDED, TABLE_FILE)
    except OSError as error:
        raise _explain_unreadable(folder, error) from None
    # The checksums hold, so whatever fails from here on is no damage.
    held = sum((folder / name).stat().st_size for name in (WEIGHTS, ARRAYS, NODES))
    resources.check_memory(f"Loading the model in {folder}", held, "Stop other programs")
    try:
        return _read_state(folder, _read_facts(content), device)
    except Unknown as unknown:
        raise unknown.explain(folder) from None
    except (OSError, MemoryError) as error:
        raise _explain_unreadable(folder, error) from None
    except (ValueError, LookupError, TypeError, RuntimeError, safetensors.SafetensorError) as error:
        if _is_lack_of_memory(error):
            raise _explain_unreadable(folder, error) from None
        raise _explain_misfit(folder, content, error) from None


def _holds_current_folder(folder: Path) -> bool:
    try:
        return Path.cwd().is_relative_to(folder.resolve())
    except FileNotFoundError:  # It was removed during training, which must not cost the model.
        return False


def _is_incidental(entry: Path) -> bool:
    """Whether a folder that holds this still counts as empty. A new disk has ``lost+found``."""
    return entry.name in (CHECKPOINT, STUDY, "lost+found") or is_hidden_work(entry)


def _collect_facts(state: State) -> ModelFacts:
    dataset = state.dataset
    labels = dataset.labels
    postprocessing = state.predictor.postprocessing
    return ModelFacts(
        gcnkit_version=version("gcnkit"),
        recipe=state.recipe,
        smoothing=postprocessing.smoothing,
        blend=BlendFacts.of(postprocessing.blend) if postprocessing.blend else None,
        has_ranker=postprocessing.ranker is not None,
        calibration=postprocessing.calibration,
        objective=state.objective.name,
        statistics=state.objective.statistics,
        seed=state.seed,
        training=state.metrics["training"],
        task=labels.task,
        unit=dataset.unit,
        directed=dataset.edges.directed,
        label_names=labels.classes if isinstance(labels, Classes) else labels.names,
        columns=dataset.columns,
        learned_classes=labels.learned if isinstance(labels, Classes) else None,
        motion=dataset.motion if isinstance(dataset, ClipDataset) else None,
        times=dataset.examples.time,
        sides=dataset.sides if isinstance(dataset, SingleGraphDataset) else None,
        encoder=state.encoder,
        database=collect_database_facts(dataset) if isinstance(dataset, DatabaseDataset) else None,
    )


def _read_facts(content: Json) -> ModelFacts:
    format_version, stored = manifest.split_header(content)
    return MODEL.read(upgrade_manifest(stored, format_version))


def _is_lack_of_memory(error: BaseException | None) -> bool:
    """PyTorch and safetensors say so only in words, and a reader may have reworded it."""
    if error is None:
        return False
    if isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM:
        return True
    return bool(_NO_MEMORY.search(str(error))) or _is_lack_of_memory(error.__context__)


def _explain_unreadable(folder: Path, error: Exception) -> GcnkitError:
    if _is_lack_of_memory(error):
        return GcnkitError(
            f"There is not enough memory to load the model in {folder}.\n"
            "Stop other programs, or use a machine with more memory."
        )
    return InputError(
        f"The model in {folder} can't be read: {error}.\nCheck the permissions, and the disk."
    )


def _explain_misfit(folder: Path, content: Json, error: Exception) -> InputError:
    return InputError(
        f"The files in {folder} are as they were saved, but to this gcnkit they don't fit together "
        f"({error}).\nA newer gcnkit may have saved them: they are from version "
        f"{content.get('gcnkit_version')}, and this is {version('gcnkit')}. Upgrade gcnkit."
    )


def _write_dataset(folder: Path, dataset: Dataset) -> list[str]:
    """Returns the names of the files that only this kind has."""
    parquet.write(stored_ids(dataset), folder / NODES)
    arrays = stored_arrays(dataset)
    dense_features = arrays.pop("x", np.zeros(0))
    _write_matrix(folder / FEATURES, dense_features)
    if not isinstance(dataset, DatabaseDataset):
        _write_arrays(folder / ARRAYS, arrays)
        return []
    _write_arrays(folder / ARRAYS, arrays | list_bases(dataset))
    return write_tables(dataset, folder)


def _write_matrix(path: Path, matrix: np.ndarray) -> None:
    with path.open("wb") as file:
        # Given a real file, NumPy writes past Python, and its errors lose the system's cause.
        np.save(SimpleNamespace(write=file.write), matrix, allow_pickle=False)


def _write_arrays(path: Path, arrays: dict[str, np.ndarray]) -> None:
    try:
        contiguous = {name: np.require(array, requirements="C") for name, array in arrays.items()}
        safetensors.numpy.save_file(contiguous, path)
    except safetensors.SafetensorError as error:
        number = re.search(r"os error (\d+)|code: (\d+)", str(error))
        code = int(number[1] or number[2]) if number else None
        raise OSError(code, str(error)) from None


def _read_dataset(folder: Path, facts: ModelFacts) -> Dataset:
    with parquet.open_file(folder / NODES) as file:
        ids = file.read()
    arrays = safetensors.numpy.load_file(folder / ARRAYS)
    if facts.database is not None:
        examples = restore_examples(facts, arrays, len(ids))
        return restore_database_dataset(folder, facts, arrays, examples)
    arrays["x"] = as_array(folder / FEATURES)
    return restore_dataset(str(folder), facts, arrays, ids)


def _read_state(folder: Path, facts: ModelFacts, device: torch.device) -> State:
    dataset = _read_dataset(folder, facts)
    objective = OBJECTIVES[facts.objective](dataset.labels, dataset.split, facts.statistics)
    inference = inference_for(dataset, objective, device)
    weights = safetensors.numpy.load_file(folder / WEIGHTS)  # PyTorch's needs a name in UTF-8.
    with seed_weights(facts.seed):
        network = inference.build_network(facts.recipe.architecture).float()
        ranker = restore_ranker(weights) if facts.has_ranker else None
    load_weights(network, weights)
    predictor = facts.recipe.make_predictor(network).with_postprocessing(
        smoothing=facts.smoothing,
        blend=facts.blend and restore_blend(facts.blend, weights),
        ranker=ranker,
        calibration=facts.calibration,
    )
    metrics = json.loads((folder / METRICS).read_bytes())
    findings = json.loads((folder / FINDINGS).read_bytes())
    return State(
        predictor,
        facts.recipe,
        facts.seed,
        dataset,
        objective,
        facts.encoder,
        device,
        metrics,
        findings,
    )
