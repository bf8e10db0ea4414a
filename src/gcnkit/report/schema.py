"""A database's schema, as a drawing, from what `describe_database` gives."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from html import escape
from statistics import fmean

from gcnkit.report.schema_text import Description, count_cells, make_printable

LONGEST_NAME = 40
# In pixels. The font is monospaced, so that a box can be fitted to its text without measuring it.
LETTER, LINE, HEAD, PADDING, MARGIN = 7.3, 18, 26, 10, 36
COLUMN_GAP, BOX_GAP = 80, 22
_INK, _FAINT, _TIMED, _TIMELESS = "#1f2933", "#616e7c", "#d6e8fa", "#e4e7eb"
_ARROWS = "#2b6cb0", "#c05621", "#2f855a", "#805ad5", "#b83280", "#0987a0", "#8a6d00"


def schema_svg(description: Description) -> str:
    """A box for each table, to the right of those that it refers to, with an arrow to each."""
    tables = description["tables"]
    boxes = {name: _Box(name, _list_lines(table)) for name, table in tables.items()}
    columns = _arrange(boxes, tables)
    width, height = _place(columns)
    colours: dict[str, str] = {}
    for name in (parent for table in tables.values() for parent in table["references"].values()):
        colours.setdefault(name, _ARROWS[len(colours) % len(_ARROWS)])
    shapes = [_draw_box(boxes[name], bool(table["time"])) for name, table in tables.items()]
    for name, table in tables.items():
        first_line = len(boxes[name].lines) - len(table["references"])
        for line, parent in enumerate(table["references"].values(), first_line):
            if parent in boxes:
                shapes.append(_draw_arrow(boxes[name], line, boxes[parent], colours[parent]))
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width:.0f} {height:.0f}" '
        f'width="{width:.0f}" height="{height:.0f}" role="img" aria-label="The tables and their '
        f'references" font-family="DejaVu Sans Mono, Menlo, Consolas, monospace" font-size="12" '
        f'fill="{_INK}"><rect width="100%" height="100%" fill="#fff"/>{"".join(shapes)}</svg>'
    )


@dataclass(eq=False)
class _Box:
    """Without lines, it is a lane: the place where arrows to one table cross a column."""

    name: str
    lines: list[tuple[str, str]] = field(default_factory=list)  # A role, and its value.
    column: int = 0
    x: float = 0
    y: float = 0
    width: float = 0
    lanes: dict[int, "_Box"] = field(default_factory=dict)  # By their columns.
    leads_to: list["_Box"] = field(default_factory=list)  # In the column before.

    @property
    def height(self) -> float:
        return HEAD + LINE * len(self.lines) + PADDING if self.lines else 0

    @property
    def needed_width(self) -> float:
        texts = [_shorten(self.name), *(f"{role:5}{_shorten(value)}" for role, value in self.lines)]
        return 2 * PADDING + LETTER * max(map(count_cells, texts)) if self.lines else 0


def _list_lines(table: Description) -> list[tuple[str, str]]:
    lines = [("rows", f"{table['rows']:,}")]
    lines += [(role, table[role]) for role in ("key", "time") if table[role]]
    return lines + [("ref", column) for column in table["references"]]


def _arrange(boxes: Mapping[str, _Box], tables: Description) -> list[list[_Box]]:
    """Tables that refer to each other in a cycle share a column."""
    import networkx as nx  # Imported late, as it is slow to load.

    links = [
        (p, name) for name in tables for p in tables[name]["references"].values() if p in boxes
    ]
    graph = nx.DiGraph(links)
    graph.add_nodes_from(boxes)
    cycles = nx.condensation(graph)
    for column, generation in enumerate(nx.topological_generations(cycles)):
        for name in (name for cycle in generation for name in cycles.nodes[cycle]["members"]):
            boxes[name].column = column
    for name, box in boxes.items():
        if not graph.in_degree(name) and graph.out_degree(name):
            box.column = min(boxes[child].column for child in graph.successors(name)) - 1
    columns = defaultdict(list)
    for box in boxes.values():
        columns[box.column].append(box)
    for parent, child in ((boxes[a], boxes[b]) for a, b in links):
        previous = parent
        for column in range(parent.column + 1, child.column):
            if column not in parent.lanes:
                parent.lanes[column] = _Box(parent.name, column=column, leads_to=[previous])
                columns[column].append(parent.lanes[column])
            previous = parent.lanes[column]
        if child.column > parent.column:
            child.leads_to.append(previous)
    return [columns[column] for column in sorted(columns)]


def _place(columns: list[list[_Box]]) -> tuple[float, float]:
    """Set each box's place, near those that it is linked to. Returns the drawing's size."""
    heights = [sum(box.height + BOX_GAP for box in column) - BOX_GAP for column in columns]
    height = max(heights, default=0) + 2 * BOX_GAP
    neighbours: dict[_Box, list[_Box]] = defaultdict(list)
    right = MARGIN - COLUMN_GAP
    for column in columns:
        left = right + COLUMN_GAP
        width = round(max(box.needed_width for box in column))
        right = left + width
        for box in column:
            box.x, box.width = left, width
            neighbours[box] += box.leads_to
            for other in box.leads_to:
                neighbours[other].append(box)
    for sweep in range(4):  # The barycentre method, against crossings.
        for column, filled in zip(columns, heights, strict=True):
            if sweep:
                column.sort(key=lambda box: fmean([n.y for n in neighbours[box]] or [height]))
            top = (height - filled) / 2
            for box in column:
                box.y = top
                top += box.height + BOX_GAP
    return max(right, 0) + MARGIN, height


def _draw_box(box: _Box, has_time: bool) -> str:
    corner = f'x="{box.x:.0f}" y="{box.y:.0f}" width="{box.width:.0f}"'
    left = box.x + PADDING
    shapes = [
        f"<title>{escape(make_printable(box.name))}</title>",
        f'<rect {corner} height="{HEAD}" fill="{_TIMED if has_time else _TIMELESS}"/>',
        f'<rect {corner} height="{box.height}" fill="none" stroke="{_FAINT}"/>',
        _draw_text(box.name, left, box.y + HEAD / 2, ' font-weight="bold"'),
    ]
    for line, (role, value) in enumerate(box.lines):
        shapes.append(_draw_text(role, left, _find_line(box, line), f' fill="{_FAINT}"'))
        shapes.append(_draw_text(value, left + 5 * LETTER, _find_line(box, line)))
    return f"<g>{''.join(shapes)}</g>"


def _draw_text(text: str, x: float, middle: float, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{middle + 4:.0f}"{style}>{escape(_shorten(text))}</text>'


def _draw_arrow(child: _Box, line: int, parent: _Box, colour: str) -> str:
    x, y = child.x, _find_line(child, line)
    tip_y = parent.y + HEAD / 2
    path = f"M{x:.0f} {y:.0f}"
    if parent.column == child.column:
        tip_x, back = parent.x, -7
        path += f"C{x - MARGIN:.0f} {y:.0f} {x - MARGIN:.0f} {tip_y:.0f} {x + back:.0f} {tip_y:.0f}"
    else:
        tip_x, back = parent.x + parent.width, 7
        for lane in (parent.lanes[k] for k in range(child.column - 1, parent.column, -1)):
            path += _draw_bend(x, y, lane.x + lane.width, lane.y) + f"H{lane.x:.0f}"
            x, y = lane.x, lane.y
        path += _draw_bend(x, y, tip_x + back, tip_y)
    return (
        f'<path d="{path}" fill="none" stroke="{colour}" stroke-width="1.4"/>'
        f'<path d="M{tip_x:.0f} {tip_y:.0f}l{back} -4v8z" fill="{colour}"/>'
    )


def _draw_bend(x: float, y: float, to_x: float, to_y: float) -> str:
    middle = (x + to_x) / 2
    return f"C{middle:.0f} {y:.0f} {middle:.0f} {to_y:.0f} {to_x:.0f} {to_y:.0f}"


def _find_line(box: _Box, line: int) -> float:
    return box.y + HEAD + PADDING / 2 + LINE * (line + 0.5)


def _shorten(text: str) -> str:
    text = make_printable(text)
    half = LONGEST_NAME // 2
    return text if len(text) <= LONGEST_NAME else f"{text[:half]}…{text[1 - half :]}"
