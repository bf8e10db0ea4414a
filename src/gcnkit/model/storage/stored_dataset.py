"""A model's data set as arrays and ids, and back again from those and the manifest."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from gcnkit.data.datasets import (
    ClipDataset,
    Collection,
    DatabaseDataset,
    Dataset,
    GraphDataset,
    LinkDataset,
    NodeDataset,
    SignalDataset,
)
from gcnkit.data.matrices import Matrix
from gcnkit.data.records.columns import Rows
from gcnkit.data.records.edges import Edges
from gcnkit.data.records.examples import Examples
from gcnkit.data.records.labels import KINDS, Classes
from gcnkit.data.records.segments import Segments
from gcnkit.model.storage.schema import ModelFacts


def stored_ids(dataset: Dataset) -> pa.Table:
    """For a collection, the first row also lists the nodes' ids, even if there is no member."""
    table = pa.table({"id": dataset.ids})
    if not isinstance(dataset, Collection):
        return table
    nodes = dataset.node_ids.combine_chunks()
    if not len(table):
        table = pa.table({"id": pa.nulls(1, dataset.ids.type)})
    offsets = np.append(0, np.full(len(table), len(nodes)))
    return table.append_column("nodes", pa.LargeListArray.from_arrays(offsets, nodes))


def stored_arrays(dataset: Dataset) -> dict[str, np.ndarray]:
    labels = dataset.labels
    edges = dataset.edges
    times = dataset.examples.time
    arrays: dict[str, Any] = {
        "source": edges.source,
        "target": edges.target,
        "weight": edges.weight,
        "y": labels.codes if isinstance(labels, Classes) else labels.values,
        "split": dataset.examples.split,
        "node_times": times and times.values,
    }
    if dataset.edge_features.matrix is not None:
        arrays["edge_features"] = dataset.edge_features.matrix[edges.rows]
    is_database = isinstance(dataset, DatabaseDataset)
    if is_database:  # Its edges are in its tables, and its features are made again from those.
        arrays |= {"source": None, "target": None, "entity": dataset.examples.entity}
    if isinstance(dataset, Collection):
        arrays["starts"] = dataset.segments.starts
    if isinstance(dataset, ClipDataset):
        arrays["times"] = dataset.frame_times
    if isinstance(dataset, LinkDataset):
        arrays |= {
            "pairs": dataset.examples.entity.T,
            "is_late": dataset.is_late,
            "edge_times": dataset.edge_times,
            "has_sides": None if dataset.has_sides is None else np.array([dataset.has_sides]),
        }
    x: Any = np.zeros(0) if is_database else dataset.feature_matrix
    if sp.issparse(x):
        arrays |= {"x.data": x.data, "x.indices": x.indices, "x.indptr": x.indptr}
        arrays["x.shape"] = np.array(x.shape)
    else:
        arrays["x"] = x
    return {name: array for name, array in arrays.items() if array is not None}


def restore_dataset(
    name: str, facts: ModelFacts, arrays: dict[str, np.ndarray], ids: pa.Table
) -> Dataset:
    shared: dict[str, Any] = {
        "name": name,
        "ids": ids["id"].drop_null(),
        "edges": Edges(arrays["source"], arrays["target"], arrays.get("weight"), facts.directed),
        "features": Rows(matrix=_restore_features(arrays)),
        "examples": restore_examples(facts, arrays, len(arrays["split"])),
        "columns": facts.columns,
    }
    if facts.recipe.architecture.edge_features:
        of_edges = arrays["edge_features"]
        if len(of_edges) != len(arrays["source"]):
            raise ValueError("its edges and their features differ in number")
        shared["edges"] = replace(shared["edges"], rows=np.arange(len(of_edges)))
        shared["edge_features"] = Rows(matrix=of_edges)
    if facts.unit == "node":
        return NodeDataset(**shared, sides=facts.sides)
    if facts.unit == "pair":
        return LinkDataset(
            **shared,
            sides=facts.sides,
            is_late=arrays.get("is_late"),
            edge_times=arrays.get("edge_times"),
            has_sides=bool(arrays["has_sides"][0]) if "has_sides" in arrays else None,
        )
    node_ids = pa.chunked_array([ids["nodes"][0].values])
    shared.update(node_ids=node_ids, segments=Segments(arrays["starts"]))
    if facts.unit == "graph":
        return GraphDataset(**shared)
    if facts.unit == "signal":
        return SignalDataset(**shared)
    if facts.unit != "clip" or facts.motion is None:
        raise ValueError(f"its {facts.unit}s are not described")
    return ClipDataset(**shared, motion=facts.motion, frame_times=arrays["times"])


def _restore_features(arrays: dict[str, np.ndarray]) -> Matrix:
    if "x.data" not in arrays:
        return arrays["x"]
    parts = arrays["x.data"], arrays["x.indices"], arrays["x.indptr"]
    matrix = sp.csr_array(parts, shape=tuple(arrays["x.shape"]))
    matrix.check_format(full_check=True)
    return matrix


def restore_examples(facts: ModelFacts, arrays: dict[str, np.ndarray], count: int) -> Examples:
    labels = KINDS[facts.task](arrays["y"], facts.label_names)
    if facts.learned_classes:
        labels = replace(labels, learned=facts.learned_classes)
    times = facts.times and replace(facts.times, values=arrays["node_times"])
    if "entity" in arrays:
        return Examples(arrays["entity"], times, labels, arrays["split"])
    if "pairs" in arrays:
        return Examples(arrays["pairs"].T, times, labels, arrays["split"])
    return Examples.of_each(count, times, labels, arrays["split"])
