"""The model folder. It holds safetensors, Parquet, JSON and CSV, and nothing that can run."""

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
from gcnkit.data.labels import Labels
from gcnkit.errors import InputError
from gcnkit.model import manifest
from gcnkit.model.output import write_csv
from gcnkit.model.state import State
from gcnkit.training.recipes import Recipe, build_network

WEIGHTS, ARRAYS, NODES = "model.safetensors", "graph.safetensors", "nodes.parquet"
METRICS, PREDICTIONS = "metrics.json", "predictions.csv"
NEEDED = WEIGHTS, ARRAYS, NODES, METRICS  # Users may edit or delete the predictions.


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


def write_folder(folder: Path, state: State, predictions: pd.DataFrame, overwrite: bool) -> None:
    graph = state.graph
    assert graph.labels is not None
    check_destination(folder, overwrite)
    with new_folder(folder) as staged:
        nodes = pa.table({"id": graph.ids, "label": graph.labels.codes, "split": graph.split})
        parquet.write_table(nodes, staged / NODES)
        weights = {name: value.numpy() for name, value in state.network.state_dict().items()}
        for name, arrays in (WEIGHTS, weights), (ARRAYS, _arrays(graph)):
            _write_arrays(staged / name, arrays)
            shutil.copymode(staged / NODES, staged / name)  # safetensors lets only the owner read.
        manifest.write_json(staged / METRICS, state.metrics)
        write_csv(predictions, staged / PREDICTIONS)
        content = {
            "gcnkit_version": version("gcnkit"),
            "task": state.metrics["task"],
            "recipe": asdict(state.recipe),
            "seed": state.seed,
            "directed": graph.edges.directed,
            "classes": graph.labels.classes,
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
        labels=Labels(nodes["label"].to_numpy(), content["classes"]),
        split=nodes["split"].to_numpy(),
        columns=Columns(**content["columns"]),
    )
    recipe = Recipe(**content["recipe"])
    network = build_network(recipe, x.shape[1], len(content["classes"]), content["seed"])
    network.load_state_dict(safetensors.torch.load_file(folder / WEIGHTS))
    encoder = Encoder.from_json(content["features"])
    metrics = json.loads((folder / METRICS).read_bytes())
    return State(network, recipe, content["seed"], graph, encoder, metrics, device)
