"""The model folder. It holds safetensors, Parquet, JSON, CSV and HTML, and no code."""

import json
import shutil
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import safetensors.numpy
import safetensors.torch
import torch

from gcnkit.atomic import check_writable, new_folder
from gcnkit.data.features.encoder import Encoder
from gcnkit.data.formats.numpy_files import as_array
from gcnkit.data.tables import parquet
from gcnkit.errors import InputError
from gcnkit.model import manifest
from gcnkit.model.output import write_csv
from gcnkit.model.state import State
from gcnkit.model.stored_graph import restored, stored_arrays, stored_facts, stored_ids
from gcnkit.training.jobs import kind_of_problem
from gcnkit.training.predictor import Predictor
from gcnkit.training.readout import Readout
from gcnkit.training.recipes import Recipe
from gcnkit.training.smoothing import Smoothing
from gcnkit.training.tasks import task_for

WEIGHTS, ARRAYS, NODES = "model.safetensors", "graph.safetensors", "nodes.parquet"
FEATURES = "features.npy"  # Dense ones, which may be too large to hold in memory.
METRICS, FINDINGS = "metrics.json", "findings.json"
NEEDED = WEIGHTS, ARRAYS, FEATURES, NODES, METRICS, FINDINGS
PREDICTIONS, REPORT = "predictions.csv", "report.html"  # Users may edit or delete these.


def check_destination(folder: Path, overwrite: bool) -> None:
    """Refuse a place where writing a model would lose something, or can't work."""
    if Path.cwd().is_relative_to(folder.resolve()):
        raise InputError(f"{folder} holds the current folder.\nName a folder for the model alone.")
    check_writable(folder)
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return
    if not manifest.is_model(folder):
        raise InputError(
            f"{folder} exists and is not a gcnkit model, so even --overwrite keeps it.\n"
            "Choose another --out."
        )
    if not overwrite:
        raise InputError(
            f"{folder} holds a model already.\n"
            "Pass --overwrite to replace it, or choose another --out."
        )


def write_folder(
    folder: Path, state: State, predictions: pd.DataFrame, report: str, overwrite: bool
) -> None:
    graph, predictor = state.graph, state.predictor
    check_destination(folder, overwrite)
    with new_folder(folder) as staged:
        parquet.write(stored_ids(graph), staged / NODES)
        weights = {name: value.numpy() for name, value in predictor.network.state_dict().items()}
        data = stored_arrays(graph)
        np.save(staged / FEATURES, data.pop("x", np.zeros(0)), allow_pickle=False)
        for name, arrays in (WEIGHTS, weights), (ARRAYS, data):
            _write_arrays(staged / name, arrays)
            shutil.copymode(staged / NODES, staged / name)  # safetensors lets only the owner read.
        manifest.write_json(staged / METRICS, state.metrics)
        manifest.write_json(staged / FINDINGS, state.findings)
        (staged / REPORT).write_text(report, encoding="utf-8", newline="\n")
        write_csv(predictions, staged / PREDICTIONS)
        content = {
            "gcnkit_version": version("gcnkit"),
            "recipe": asdict(predictor.recipe),
            "smoothing": predictor.smoothing and asdict(predictor.smoothing),
            "readout": asdict(predictor.readout),
            "seed": state.seed,
            "training": state.metrics["training"],
            **stored_facts(graph),
            "features": state.encoder.to_json(),
        }
        manifest.write_manifest(staged, content, NEEDED)
        check_destination(folder, overwrite)


def read_folder(folder: Path, device: torch.device) -> State:
    content = manifest.read_manifest(folder, NEEDED)
    try:
        return _read_state(folder, content, device)
    except (ValueError, LookupError, TypeError, RuntimeError, safetensors.SafetensorError) as error:
        raise manifest.damaged(folder, f"its parts don't fit together ({error})") from None


def _write_arrays(path: Path, arrays: dict[str, np.ndarray]) -> None:
    try:
        contiguous = {name: np.require(array, requirements="C") for name, array in arrays.items()}
        safetensors.numpy.save_file(contiguous, path)
    except safetensors.SafetensorError as error:
        raise OSError(str(error)) from None


def _read_state(folder: Path, content: dict[str, Any], device: torch.device) -> State:
    with parquet.opened(folder / NODES) as file:
        ids = file.read()
    arrays = safetensors.numpy.load_file(folder / ARRAYS) | {"x": as_array(folder / FEATURES)}
    graph = restored(str(folder), content, arrays, ids)
    recipe, task = (
        Recipe(**content["recipe"]),
        task_for(graph.required_labels(), np.asarray(graph.split)),
    )
    network = kind_of_problem(graph)(graph, task, content["seed"], device).network(recipe)
    network.load_state_dict(safetensors.torch.load_file(folder / WEIGHTS))
    smoothing = content["smoothing"] and Smoothing(**content["smoothing"])
    predictor = Predictor(network, recipe, smoothing, Readout(**content["readout"]))
    encoder = Encoder.from_json(content["features"])
    metrics, findings = (json.loads((folder / name).read_bytes()) for name in (METRICS, FINDINGS))
    return State(predictor, content["seed"], graph, encoder, device, metrics, findings)
