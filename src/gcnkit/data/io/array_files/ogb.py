"""A node-property folder of the Open Graph Benchmark, as its zip file unpacks."""

import logging
import zlib
from pathlib import Path

import numpy as np
import pandas as pd

from gcnkit.data.assembly.arrays import Arrays
from gcnkit.data.io.array_files.numpy_files import open_npz
from gcnkit.data.splits.parts import PARTS
from gcnkit.errors import InputError, quote_all

log = logging.getLogger(__name__)

_MARKS = "edge.csv.gz", "data.npz", "triplet-type-list.csv.gz", "edge_index_dict.npz"
_USED = "edge", "data", "node-feat", "node-label", "num-node-list", "num-edge-list"
_USED_MEMBERS = "edge_index", "node_feat", "num_nodes_list", "num_edges_list"
# ogbn-products and ogbn-proteins list each undirected edge once. Only OGB's library says so, but
# these splits are theirs alone.
_SPLITS_OF_UNDIRECTED = "sales_ranking", "species"


def is_ogb(folder: Path) -> bool:
    return any((folder / "raw" / name).is_file() for name in _MARKS)


def read_ogb(folder: Path, split: str | None) -> Arrays:
    """``split`` names one of the folders under ``split/``. By default it is the first."""
    raw = folder / "raw"
    _check_kind(folder)
    held = [path.name.partition(".")[0] for path in sorted(raw.iterdir())]
    unused = [name for name in held if name and name not in _USED]
    if (raw / "data.npz").is_file():
        with open_npz(raw / "data.npz") as arrays:
            edges = arrays["edge_index"]
            sizes = arrays["num_nodes_list"]
            x = arrays.get("node_feat")
            unused += [name for name in arrays if name not in _USED_MEMBERS]
        with open_npz(raw / "node-label.npz") as arrays:
            y = arrays["node_label"]
    else:
        edges = _numbers(raw / "edge.csv.gz", np.int64).T
        sizes = _numbers(raw / "num-node-list.csv.gz", np.int64)
        features = raw / "node-feat.csv.gz"
        x = _numbers(features, np.float32) if features.exists() else None
        y = _numbers(raw / "node-label.csv.gz", np.float64)
    if sizes.ravel().tolist() != [len(y)]:
        raise InputError(
            f"{folder} has {len(y):,} labels for {sizes.sum():,} nodes in {sizes.size:,} graphs.\n"
            "Use a node-property data set: one graph, with a label for each node."
        )
    if unused:
        log.info(f"Not used from {folder}: {quote_all(unused)}.")
    return Arrays(
        str(folder),
        edges,
        x,
        y,
        _parts(folder, split),
        undirected=any((folder / "split" / name).is_dir() for name in _SPLITS_OF_UNDIRECTED),
        unused=[name for name in unused if not name.startswith("edge")],
        unused_of_edges=[name for name in unused if name.startswith("edge")],
    )


def _check_kind(folder: Path) -> None:
    raw = folder / "raw"
    if not (raw / "data.npz").is_file() and not (raw / "edge.csv.gz").is_file():
        raise InputError(f"{folder} has several types of node.\nUse a graph with one type.")
    if any(raw.glob("graph-label.*")):
        raise InputError(
            f"{folder} is a graph-property data set, and only OGB's node-property folders are read."
            "\nLoad it with OGB's PygGraphPropPredDataset, and pass that to gcnkit.read."
        )
    if not any(raw.glob("node-label.*")):
        raise InputError(
            f"{folder} has no node labels, so it is a link-property data set. OGB keeps the splits "
            "of those in pickles, which are never loaded.\nTo predict links with a split of your "
            f"own, pass --edges {raw / 'edge.csv.gz'} --task link in its place."
        )


def _parts(folder: Path, name: str | None) -> dict[int, np.ndarray]:
    found = {path.name: path for path in sorted(folder.glob("split/*/"))}
    if name is not None and name not in found:
        raise InputError(
            f"{folder} has no split {quote_all([name])}.\nIt has {quote_all(list(found))}."
        )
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
