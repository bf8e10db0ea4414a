"""The text files that NetworkX writes: edge lists with attributes, and adjacency lists."""

import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import networkx as nx

from gcnkit.data.cells.table import Table
from gcnkit.data.io.graph_files.graph_tables import Element, GraphTables, edge_table, node_table
from gcnkit.data.schema.names import FROM, KEY, TO
from gcnkit.errors import InputError, quote

Line = tuple[int, str]

# Attributes are Python literals. Nothing is run, but their syntax tree takes far more memory.
LONGEST_LINE = 100_000
_NUMPY_SCALAR = re.compile(r"\bnp\.(?:(?:u?int|float)\d+|str_)\(([^()]*)\)|\bnp\.(True|False)_")
_NO_COMMENTS = "\0"  # NetworkX would cut a line at any #, even within an id or a value.


class Recorder(nx.MultiDiGraph):
    """Notes what a parser adds, with its line. A graph would merge and reorder the edges."""

    def __init__(self) -> None:
        super().__init__()
        self.line: Line = (0, "")
        self.first_lines: dict[str, int] = {}
        self.listed: list[Element] = []

    def add_node(self, node: str, /) -> None:
        self.first_lines.setdefault(node, self.line[0])

    def add_edge(self, source: str, target: str, /, **values: Any) -> None:
        self.add_node(source)
        self.add_node(target)
        self.listed.append((self.line[0], values | {FROM: source, TO: target}))

    def add_edges_from(self, pairs: Iterable[tuple[str, str]], /) -> None:
        for source, target in pairs:
            self.add_edge(source, target)


def record(
    path: Path, parse: Callable[..., Any], lines: Iterable[Line], delimiter: str | None
) -> Recorder:
    """What one of NetworkX's parsers finds in the lines."""
    recorder = Recorder()

    def follow() -> Iterator[str]:
        for recorder.line in lines:
            yield recorder.line[1]

    try:
        parse(follow(), comments=_NO_COMMENTS, delimiter=delimiter, create_using=recorder)
    except InputError:
        raise
    except (TypeError, ValueError, SyntaxError, RecursionError, MemoryError):
        raise _unreadable(path, recorder.line) from None
    return recorder


def number_lines(text: str) -> list[Line]:
    """Those that aren't empty."""
    lines = enumerate(map(str.strip, re.split(r"\r\n?|\n", text)), 1)
    return [(number, line) for number, line in lines if line]


def read_edge_list(path: Path, text: str) -> Table:
    """Each line has two ids and a dictionary."""
    lines = [(k, line) for k, line in number_lines(text) if line[0] != "#" or line[-1] == "}"]
    delimiter = _find_delimiter(line.partition("{")[0] for _, line in lines[:1])
    for number, line in lines:
        if len(line.split(delimiter, 1)) < 2:  # NetworkX would pass over it.
            raise _unreadable(path, (number, line))
    recorder = record(path, nx.parse_edgelist, _as_literals(path, lines), delimiter)
    return edge_table(str(path), recorder.listed)


def read_adjacency_list(path: Path, text: str) -> GraphTables:
    """Each line has a node and its neighbours; or their count, with a line for each of them."""
    lines = number_lines(text)
    start = next((k for k, (_, line) in enumerate(lines) if line[0] != "#"), len(lines))
    lines = lines[start:]
    if any(line[-1] == "}" for _, line in lines):
        delimiter = _find_delimiter([lines[0][1]])
        recorder = record(path, nx.parse_multiline_adjlist, _as_literals(path, lines), delimiter)
    else:
        lines = list(_without_comments(path, lines))
        delimiter = _find_delimiter(line for _, line in lines)
        recorder = record(path, nx.parse_adjlist, lines, delimiter)
    nodes = [(number, {KEY: node}) for node, number in recorder.first_lines.items()]
    return GraphTables(node_table(str(path), nodes), edge_table(str(path), recorder.listed))


def _find_delimiter(lines: Iterable[str]) -> str | None:
    """None stands for any white space, which is NetworkX's default."""
    marks = set("".join(lines))
    candidates = "\t" if " " in marks else "\t,;|"
    return next((mark for mark in candidates if mark in marks), None)


def _without_comments(path: Path, lines: list[Line]) -> Iterator[Line]:
    for number, line in lines:
        line = re.sub(r"(^|\s)#+(\s.*)?$", "", line)
        if found := re.search(r"(?<!\S)#\S*", line):
            raise InputError(
                f"{path}, line {number:,}: {quote(found[0])} could be an id or start a comment.\n"
                "Put a space after a comment's #. For such ids, use an edge table."
            )
        if line:
            yield number, line


def _as_literals(path: Path, lines: list[Line]) -> Iterator[Line]:
    """NumPy 2 prints 1.5 as ``np.float64(1.5)``, which NetworkX writes and can't read."""
    for number, line in lines:
        if len(line) > LONGEST_LINE:
            raise InputError(
                f"{path}, line {number:,} has more than {LONGEST_LINE:,} characters.\n"
                "Save the edges as a table, with networkx.to_pandas_edgelist."
            )
        yield number, _NUMPY_SCALAR.sub(r"\1\2", line)


def _unreadable(path: Path, line: Line) -> InputError:
    return InputError(
        f"{path}, line {line[0]:,}: {quote(line[1])} is not an edge as NetworkX writes one, such "
        "as a b {'weight': 2}.\nGive ids without spaces, and finite numbers or text as values; or "
        "save the graph as GraphML."
    )
