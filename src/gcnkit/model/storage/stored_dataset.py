"""A model's graph as plain facts, arrays and ids, and back again."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from gcnkit.data.datasets.base import Columns, Edges, Graph, Rows, Sides
from gcnkit.data.records.labels import KINDS, Classes
from gcnkit.data.records.segments import Members, Motion
from gcnkit.data.schema.time_columns import Times


def stored_facts(graph: Graph) -> dict[str, Any]:
    labels, motion = graph.required_labels(), graph.members and graph.members.motion
    return {
        "task": labels.task,
        "unit": graph._unit,
        "directed": graph.edges.directed,
        "classes": labels.classes if isinstance(labels, Classes) else labels.names,
        "columns": asdict(graph.columns),
        "learned_classes": labels.learned if isinstance(labels, Classes) else None,
        "motion": asdict(motion) if motion else None,
        "time": graph.times and {k: v for k, v in vars(graph.times).items() if k != "values"},
        "sides": graph.sides and asdict(graph.sides),
    }


def stored_ids(graph: Graph) -> pa.Table:
    """For a collection, the first row also lists the nodes' ids."""
    table = pa.table({"id": graph.ids})
    if graph.members is None:
        return table
    nodes = graph.members.nodes.combine_chunks()
    offsets = np.append(0, np.full(len(table), len(nodes)))
    return table.append_column("nodes", pa.LargeListArray.from_arrays(offsets, nodes))


def stored_arrays(graph: Graph) -> dict[str, np.ndarray]:
    labels, edges, members, pairs = graph.required_labels(), graph.edges, graph.members, graph.pairs
    x: Any = graph.feature_matrix
    arrays: dict[str, Any] = {
        "source": edges.source,
        "target": edges.target,
        "weight": edges.weight,
    }
    arrays |= {"y": labels.codes if isinstance(labels, Classes) else labels.values}
    arrays |= {"split": graph.split}
    arrays |= {"starts": members.starts, "times": members.times} if members else {}
    arrays |= {"node_times": graph.times.values} if graph.times else {}
    arrays |= {"pairs": np.stack([pairs.source, pairs.target])} if pairs else {}
    if sp.issparse(x):
        parts = {
            "data": x.data,
            "indices": x.indices,
            "indptr": x.indptr,
            "shape": np.array(x.shape),
        }
        arrays |= {f"x.{name}": array for name, array in parts.items()}
    else:
        arrays["x"] = x
    return {name: array for name, array in arrays.items() if array is not None}


def restored(
    name: str, facts: dict[str, Any], arrays: dict[str, np.ndarray], ids: pa.Table
) -> Graph:
    x: Any = arrays["x"]
    if "x.data" in arrays:
        parts = arrays["x.data"], arrays["x.indices"], arrays["x.indptr"]
        x = sp.csr_array(parts, shape=tuple(arrays["x.shape"]))
        x.check_format(full_check=True)
    members = pairs = None
    if "starts" in arrays:
        nodes = pa.chunked_array([ids["nodes"][0].values])
        motion = facts["motion"] and Motion(**facts["motion"])
        members = Members(facts["unit"], arrays["starts"], nodes, motion, arrays.get("times"))
    if "pairs" in arrays:
        pairs = Edges(arrays["pairs"][0], arrays["pairs"][1], None, facts["directed"])
    labels = KINDS[facts["task"]](arrays["y"], facts["classes"])
    if learned := facts.get("learned_classes"):
        labels = replace(labels, learned=learned)
    return Graph(
        name=name,
        ids=ids["id"],
        edges=Edges(arrays["source"], arrays["target"], arrays.get("weight"), facts["directed"]),
        features=Rows(matrix=x),
        labels=labels,
        split=arrays["split"],
        columns=Columns(**facts["columns"]),
        members=members,
        for_links=pairs is not None,
        pairs=pairs,
        times=Times(values=arrays["node_times"], **facts["time"]) if facts.get("time") else None,
        sides=Sides(**facts["sides"]) if facts.get("sides") else None,
    )
