"""The model folder. It holds safetensors, Parquet, JSON, CSV and HTML, and no code."""

import json
import shutil
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as parquet
import safetensors.numpy
import safetensors.torch
import scipy.sparse as sp
import torch

from gcnkit.atomic import check_writable, new_folder
from gcnkit.data.features.encoder import Encoder
from gcnkit.data.graph import Columns, Edges, Graph, Rows
from gcnkit.data.labels import KINDS, Classes
from gcnkit.errors import InputError
from gcnkit.model import manifest
from gcnkit.model.output import write_csv
from gcnkit.model.state import State
from gcnkit.training.predictor import Predictor
from gcnkit.training.readout import Readout
from gcnkit.training.recipes import Recipe, build_network
from gcnkit.training.smoothing import Smoothing

WEIGHTS, ARRAYS, NODES = "model.safetensors", "graph.safetensors", "nodes.parquet"
METRICS, FINDINGS = "metrics.json", "findings.json"
NEEDED = WEIGHTS, ARRAYS, NODES, METRICS, FINDINGS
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
    graph, predictor, labels = state.graph, state.predictor, state.task.labels
    check_destination(folder, overwrite)
    with new_folder(folder) as staged:
        nodes = pa.table({"id": graph.ids, "split": graph.split})
        parquet.write_table(nodes, staged / NODES)
        weights = {name: value.numpy() for name, value in predictor.network.state_dict().items()}
        for name, arrays in (WEIGHTS, weights), (ARRAYS, _arrays(graph)):
            _write_arrays(staged / name, arrays)
            shutil.copymode(staged / NODES, staged / name)  # safetensors lets only the owner read.
        manifest.write_json(staged / METRICS, state.metrics)
        manifest.write_json(staged / FINDINGS, state.findings)
        (staged / REPORT).write_text(report, encoding="utf-8", newline="\n")
        write_csv(predictions, staged / PREDICTIONS)
        content = {
            "gcnkit_version": version("gcnkit"),
            "task": state.metrics["task"],
            "recipe": asdict(predictor.recipe),
            "smoothing": predictor.smoothing and asdict(predictor.smoothing),
            "readout": asdict(predictor.readout),
            "seed": state.seed,
            "directed": graph.edges.directed,
            "classes": labels.classes if isinstance(labels, Classes) else labels.names,
            "columns": asdict(graph.columns),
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


def _arrays(graph: Graph) -> dict[str, np.ndarray]:
    arrays: dict[str, Any] = {"source": graph.edges.source, "target": graph.edges.target}
    labels = graph.required_labels()
    arrays["y"] = labels.codes if isinstance(labels, Classes) else labels.values
    if graph.edges.weight is not None:
        arrays["weight"] = graph.edges.weight
    x: Any = graph._matrix
    if not sp.issparse(x):
        return {**arrays, "x": x}
    parts = {"data": x.data, "indices": x.indices, "indptr": x.indptr, "shape": np.array(x.shape)}
    return arrays | {f"x.{name}": array for name, array in parts.items()}


def _read_state(folder: Path, content: dict[str, Any], device: torch.device) -> State:
    arrays = safetensors.numpy.load_file(folder / ARRAYS)
    if (x := arrays.get("x")) is None:
        parts = arrays["x.data"], arrays["x.indices"], arrays["x.indptr"]
        x = sp.csr_array(parts, shape=tuple(arrays["x.shape"]))
        x.check_format(full_check=True)
    with parquet.ParquetFile(folder / NODES) as file:
        nodes = file.read()
    graph = Graph(
        name=str(folder),
        ids=nodes["id"],
        edges=Edges(arrays["source"], arrays["target"], arrays.get("weight"), content["directed"]),
        features=Rows(matrix=x),
        labels=KINDS[content["task"]](arrays["y"], content["classes"]),
        split=nodes["split"].to_numpy(),
        columns=Columns(**content["columns"]),
    )
    recipe = Recipe(**content["recipe"])
    network = build_network(recipe, x.shape[1], len(content["classes"]), content["seed"])
    network.load_state_dict(safetensors.torch.load_file(folder / WEIGHTS))
    smoothing = content["smoothing"] and Smoothing(**content["smoothing"])
    predictor = Predictor(network, recipe, smoothing, Readout(**content["readout"]))
    encoder = Encoder.from_json(content["features"])
    metrics, findings = (json.loads((folder / name).read_bytes()) for name in (METRICS, FINDINGS))
    return State(predictor, content["seed"], graph, encoder, device, metrics, findings)
