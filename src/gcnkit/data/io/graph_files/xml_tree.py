"""An XML file as a tree with line numbers. No entity is expanded, and nothing is fetched."""

from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from gcnkit.data import limits
from gcnkit.data.io.files import read_bytes, reading
from gcnkit.data.io.tables.records import OBJECT_ROOM
from gcnkit.errors import InputError

_LINE = " line"  # No attribute has a space in its name.


def read_xml(path: Path) -> Element:
    """Tags lose their prefixes, since programs disagree on these formats' namespaces."""
    parser = expat.ParserCreate()
    builder = TreeBuilder()
    depth = 0

    def start(tag: str, attributes: dict[str, Any]) -> None:
        nonlocal depth
        if (depth := depth + 1) > limits.NESTING:
            raise limits.too_deep(f"{path}, line {parser.CurrentLineNumber:,}")
        attributes[_LINE] = parser.CurrentLineNumber
        builder.start(tag.rpartition(":")[2], attributes)

    def end(tag: str) -> None:
        nonlocal depth
        depth -= 1
        builder.end(tag.rpartition(":")[2])

    def refuse(*_: object) -> None:
        raise InputError(
            f"{path}, line {parser.CurrentLineNumber:,}: the file has entities or other "
            "declarations of its own, which are never expanded.\nExport it without a DOCTYPE."
        )

    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler = builder.data
    parser.EntityDeclHandler = parser.AttlistDeclHandler = parser.SkippedEntityHandler = refuse
    with reading(path, expat.ExpatError, ValueError, LookupError):
        parser.Parse(read_bytes(path, OBJECT_ROOM), True)
    return builder.close()


def line(element: Element) -> int:
    return int(element.attrib[_LINE])


def only_graph(path: Path, root: Element) -> Element:
    graphs = root.findall("graph")
    if len(graphs) != 1:
        raise InputError(f"{path} holds {len(graphs):,} graphs.\nSave one graph in each file.")
    return graphs[0]
