"""What a name or a folder stands for."""

from pathlib import Path
from typing import Any

from gcnkit.data.assembly.arrays import Arrays
from gcnkit.data.io import downloads
from gcnkit.data.io.array_files.ogb import is_ogb, read_ogb
from gcnkit.data.io.array_files.planetoid import planetoid_files, read_planetoid
from gcnkit.data.io.array_files.tu import tu_files
from gcnkit.data.io.files import as_list, as_path, format_of
from gcnkit.data.io.opening import open_arrays
from gcnkit.data.io.tables.multipart import tables_in
from gcnkit.data.io.tables.sources import SUFFIXES
from gcnkit.errors import InputError


def resolve_source(source: Any) -> Any:
    """The source, after downloading a named data set. A file of that name comes first."""
    path = as_path(source)
    if path is None or path.exists():
        return source
    if str(path).lower() in downloads.NAMES:
        return downloads.download(str(path).lower())
    raise InputError(
        f"{path} does not exist.\nGive the path of a file or folder, or one of these names: "
        f"{', '.join(downloads.NAMES)}."
    )


def open_graph_sources(
    sources: list[Any], links: list[Any], may_be_folder: bool = True, split: str | None = None
) -> tuple[Arrays | None, list[Any], list[Any]]:
    """One graph's arrays, if it comes as those; and its sources, with a folder's tables named."""
    if len(sources) != 1:
        return None, sources, links
    folder = as_path(sources[0])
    if not (may_be_folder and folder and folder.is_dir()):
        return open_arrays(sources[0]), sources, links
    if is_ogb(folder) and not table_in(folder, "nodes"):
        return read_ogb(folder, split), sources, links
    if planetoid_files(folder) and not table_in(folder, "nodes"):
        return read_planetoid(folder), sources, links
    return None, *tables_of(folder, links)


def table_in(folder: Path, stem: str) -> Path | None:
    found = [
        path
        for path in sorted(folder.iterdir())
        if (suffix := format_of(path)) in SUFFIXES and path.name.lower().startswith(stem + suffix)
    ]
    if len(found) > 1:
        raise InputError(
            f"{folder} has both {found[0].name} and {found[1].name}.\n"
            "Name the node table itself, and the edge table with --edges."
        )
    return found[0] if found else None


def tables_of(folder: Path, links: list[Any]) -> tuple[list[Any], list[Any]]:
    """Its node table, and its edge table unless ``links`` names others."""
    if nodes := table_in(folder, "nodes"):
        return [nodes], links or as_list(table_in(folder, "edges"))
    if found := tables_in(folder):
        return list(found), links
    inner = [
        sub
        for sub in sorted(folder.glob("*/"))
        if planetoid_files(sub) or is_ogb(sub) or tu_files(sub)
    ]
    raise InputError(
        f"{folder} has no nodes.csv, and is not a Planetoid, OGB or TU folder.\n"
        + (f"Name one data set, such as {inner[0]}." if inner else "Name the files themselves.")
    )
