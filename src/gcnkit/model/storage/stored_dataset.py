"""A model's data set as plain facts, arrays and ids, and back again."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from gcnkit.data.datasets import (
    ClipDataset,
    Collection,
    Dataset,
    GraphDataset,
    LinkDataset,
    Motion,
    NodeDataset,
    SignalDataset,
    SingleGraphDataset,
)
from gcnkit.data.records.columns import Columns, Rows, Sides
from gcnkit.data.records.edges import Edges
from gcnkit.data.records.examples import Examples
from gcnkit.data.records.labels import KINDS, Classes
from gcnkit.data.records.segments import Segments
from gcnkit.data.records.times import Times


def stored_facts(dataset: Dataset) -> dict[str, Any]:
    labels, times = dataset.labels, dataset.examples.time
    sides = dataset.sides if isinstance(dataset, SingleGraphDataset) else None
    return {
        "task": labels.task,
        "unit": dataset.unit,
        "directed": dataset.edges.directed,
        "classes": labels.classes if isinstance(labels, Classes) else labels.names,
        "columns": asdict(dataset.columns),
        "learned_classes": labels.learned if isinstance(labels, Classes) else None,
        "motion": asdict(dataset.motion) if isinstance(dataset, ClipDataset) else None,
        "time": times and {k: v for k, v in vars(times).items() if k != "values"},
        "sides": sides and asdict(sides),
    }


def stored_ids(dataset: Dataset) -> pa.Table:
    """For a collection, the first row also lists the nodes' ids."""
    table = pa.table({"id": dataset.ids})
    if not isinstance(dataset, Collection):
        return table
    nodes = dataset.node_ids.combine_chunks()
    offsets = np.append(0, np.full(len(table), len(nodes)))
    return table.append_column("nodes", pa.LargeListArray.from_arrays(offsets, nodes))


def stored_arrays(dataset: Dataset) -> dict[str, np.ndarray]:
    labels, edges, times = dataset.labels, dataset.edges, dataset.examples.time
    arrays: dict[str, Any] = {
        "source": edges.source,
        "target": edges.target,
        "weight": edges.weight,
        "y": labels.codes if isinstance(labels, Classes) else labels.values,
        "split": dataset.examples.split,
        "node_times": times and times.values,
    }
    if isinstance(dataset, Collection):
        arrays["starts"] = dataset.segments.starts
    if isinstance(dataset, ClipDataset):
        arrays["times"] = dataset.frame_times
    if isinstance(dataset, LinkDataset):
        arrays["pairs"] = dataset.examples.entity.T
    x: Any = dataset.feature_matrix
    if sp.issparse(x):
        arrays |= {"x.data": x.data, "x.indices": x.indices, "x.indptr": x.indptr}
        arrays["x.shape"] = np.array(x.shape)
    else:
        arrays["x"] = x
    return {name: array for name, array in arrays.items() if array is not None}


def restore_dataset(
    name: str, facts: dict[str, Any], arrays: dict[str, np.ndarray], ids: pa.Table
) -> Dataset:
    x: Any = arrays["x"]
    if "x.data" in arrays:
        parts = arrays["x.data"], arrays["x.indices"], arrays["x.indptr"]
        x = sp.csr_array(parts, shape=tuple(arrays["x.shape"]))
        x.check_format(full_check=True)
    labels = KINDS[facts["task"]](arrays["y"], facts["classes"])
    if learned := facts.get("learned_classes"):
        labels = replace(labels, learned=learned)
    times = Times(values=arrays["node_times"], **facts["time"]) if facts.get("time") else None
    examples = Examples.of_each(len(ids), times, labels, arrays["split"])
    if "pairs" in arrays:
        examples = replace(examples, entity=arrays["pairs"].T)
    fields: dict[str, Any] = {
        "name": name,
        "ids": ids["id"],
        "edges": Edges(arrays["source"], arrays["target"], arrays.get("weight"), facts["directed"]),
        "features": Rows(matrix=x),
        "examples": examples,
        "columns": Columns(**facts["columns"]),
    }
    unit = facts["unit"]
    if unit in ("node", "pair"):
        sides = Sides(**facts["sides"]) if facts.get("sides") else None
        return (NodeDataset if unit == "node" else LinkDataset)(**fields, sides=sides)
    fields["node_ids"] = pa.chunked_array([ids["nodes"][0].values])
    fields["segments"] = Segments(arrays["starts"])
    if unit == "clip":
        return ClipDataset(**fields, motion=Motion(**facts["motion"]), frame_times=arrays["times"])
    return {"graph": GraphDataset, "signal": SignalDataset}[unit](**fields)
