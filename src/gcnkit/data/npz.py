"""A graph in one ``.npz`` file: ``edges``, ``x``, ``y``, ``train``, ``valid`` and ``test``."""

import zipfile
import zlib
from collections.abc import Collection
from pathlib import Path

import numpy as np

from gcnkit.data.arrays import array_graph
from gcnkit.data.graph import Graph
from gcnkit.data.split import SPELLINGS
from gcnkit.errors import InputError, listed, warn


def read_npz(path: Path) -> Graph:
    arrays = load_arrays(path, ["edges", "y"], ["x", "weight", *SPELLINGS])
    parts = {part: arrays[name] for name, part in SPELLINGS.items() if name in arrays}
    x, weight = arrays.get("x"), arrays.get("weight")
    return array_graph(str(path), arrays["edges"], x, arrays["y"], parts, weight)


def load_arrays(
    path: Path, required: Collection[str], optional: Collection[str], quiet: bool = False
) -> dict[str, np.ndarray]:
    """The named members. Pickled ones are refused, since loading them could run code."""
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            names = archive.files
            arrays = {n: np.asarray(archive[n]) for n in (*required, *optional) if n in names}
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            f"{path} can't be read: {error}.\nSave plain numeric arrays with numpy.savez."
        ) from None
    if missing := [name for name in required if name not in arrays]:
        raise InputError(
            f"{path} has no array {listed(missing)}; it has {listed(names) or 'none'}.\n"
            f"Save it with the arrays {listed([*required, *optional][:4])}."
        )
    if not quiet and (unused := [name for name in names if name not in arrays]):
        warn(f"{path}: the arrays {listed(unused)} have no meaning here, and are not used.")
    return arrays
