"""A node-property folder of the Open Graph Benchmark, as its zip file unpacks."""

import zlib
from pathlib import Path

import numpy as np
import pandas as pd

from gcnkit.data.arrays import Arrays
from gcnkit.data.formats.numpy_files import open_npz
from gcnkit.data.split import PARTS
from gcnkit.errors import InputError, listed

_MARKS = "edge.csv.gz", "data.npz", "triplet-type-list.csv.gz", "edge_index_dict.npz"


def is_ogb(folder: Path) -> bool:
    return any((folder / "raw" / name).is_file() for name in _MARKS)


def read_ogb(folder: Path, split: str | None) -> Arrays:
    """``split`` names one of the folders under ``split/``. By default it is the first."""
    raw = folder / "raw"
    if (raw / "data.npz").is_file():
        with open_npz(raw / "data.npz") as arrays:
            edges, sizes, x = (
                arrays["edge_index"],
                arrays["num_nodes_list"],
                arrays.get("node_feat"),
            )
        with open_npz(raw / "node-label.npz") as arrays:
            y = arrays["node_label"]
    elif (raw / "edge.csv.gz").is_file():
        edges = _numbers(raw / "edge.csv.gz", np.int64).T
        sizes = _numbers(raw / "num-node-list.csv.gz", np.int64)
        features = raw / "node-feat.csv.gz"
        x = _numbers(features, np.float32) if features.exists() else None
        y = _numbers(raw / "node-label.csv.gz", np.float64)
    else:
        raise InputError(f"{folder} has several types of node.\nUse a graph with one type.")
    if sizes.ravel().tolist() != [len(y)]:
        raise InputError(
            f"{folder} has {len(y):,} labels for {sizes.sum():,} nodes in {sizes.size:,} graphs.\n"
            "Use a node-property data set: one graph, with a label for each node."
        )
    return Arrays(str(folder), edges, x, y, _parts(folder, split))


def _parts(folder: Path, name: str | None) -> dict[int, np.ndarray]:
    found = {path.name: path for path in sorted(folder.glob("split/*/"))}
    if name is not None and name not in found:
        raise InputError(f"{folder} has no split {listed([name])}.\nIt has {listed(list(found))}.")
    if not found:
        return {}
    chosen = found[name or next(iter(found))]
    return {
        k: _numbers(chosen / f"{part}.csv.gz", np.int64).ravel() for k, part in enumerate(PARTS)
    }


def _numbers(path: Path, dtype: type) -> np.ndarray:
    try:
        return pd.read_csv(path, header=None, dtype=dtype, skip_blank_lines=False).to_numpy()
    except (OSError, ValueError, EOFError, OverflowError, zlib.error) as error:
        raise InputError(
            f"{path} can't be read: {str(error).strip()}.\nUnpack the data set's zip file again."
        ) from None
