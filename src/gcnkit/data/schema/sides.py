"""Edges between two kinds of thing, such as users and items, whose ids may overlap."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from pathlib import PurePath

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gcnkit.data.assembly.edge_table import EdgeList
from gcnkit.data.cells.ids import concat_ids, positions
from gcnkit.data.cells.table import Table, as_text, mask, matches
from gcnkit.data.questions import ask
from gcnkit.data.records.columns import Sides
from gcnkit.errors import InputError, quote


def _word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Words that say nothing of what kind of thing an end is.
_PLAIN = _word_set(
    "id ids key no nr num number index idx code node vertex name column unnamed uid one two first "
    "second source target src dst tgt dest destination origin orig from to start end left right "
    "head tail in out"
)
# Words for a node's role towards another of its kind.
_ROLES = _word_set(
    "friend follower followee followed following follow neighbor neighbour contact other peer "
    "partner related similar linked parent child manager boss supervisor mentor referrer referred "
    "referee citing cited cite citation reference ref sender receiver recipient payer payee "
    "caller callee winner loser home away predecessor successor prev previous next upstream "
    "downstream ego alter subject object"
)


@dataclass(frozen=True, eq=False)
class NodeIds:
    """A node table's ids, with the names that may say what they are ids of."""

    values: pa.ChunkedArray
    column: str
    file: str


def find_sides(listed: EdgeList, nodes: NodeIds | None, bipartite: bool | None) -> Sides | None:
    """How to keep the two ends' ids apart. Without ``bipartite``, the user is asked if need be."""
    names = str(listed.columns.source), str(listed.columns.target)
    if bipartite is False or not (bipartite or _name_different_things(*names)):
        return None
    edges = listed.edges
    own = _end_named_as(nodes, names) if nodes else None
    ends = [np.bincount(e, minlength=len(listed.names)) > 0 for e in (edges.source, edges.target)]
    clashing = ends[0] & ends[1]
    is_known = listed.positions(nodes.values) >= 0 if nodes else np.zeros_like(clashing)
    if own is not None:
        clashing |= ends[1 - own] & is_known
    if not bipartite:
        _ask_about(listed, listed.names.filter(clashing))
        return None
    if nodes is None:
        return Sides(f"{names[0]}:", f"{names[1]}:") if clashing.any() else Sides("", "")
    fits = [(end & is_known).sum() ** 2 / end.sum() if end.any() else 0 for end in ends]
    if not clashing.any() and all(fits):
        return Sides("", "")  # The table lists both kinds.
    own = int(fits[1] > fits[0]) if own is None else own
    return Sides(f"{names[0]}:", "") if own else Sides("", f"{names[1]}:")


def keep_apart(listed: EdgeList, sides: Sides | None) -> EdgeList:
    """The same edges, between ids that carry their side's prefix."""
    if sides is None or not (sides.source or sides.target):
        return listed
    sources, source = np.unique(listed.edges.source, return_inverse=True)
    targets, target = np.unique(listed.edges.target, return_inverse=True)
    names = concat_ids(
        _add_prefix(listed.names.take(sources), sides.source),
        _add_prefix(listed.names.take(targets), sides.target),
    )
    source, target = source.astype(np.int32), (target + len(sources)).astype(np.int32)
    return replace(listed, names=names, edges=replace(listed.edges, source=source, target=target))


def undescribed_ids(listed: EdgeList, sides: Sides | None, ids: pa.ChunkedArray) -> pa.ChunkedArray:
    """The new ids of the side that the node table is not about. They need no row to be nodes."""
    if sides is None or bool(sides.source) == bool(sides.target):
        return ids[:0]
    names = listed.names.take(
        np.unique(listed.edges.source if sides.source else listed.edges.target)
    )
    return names.filter(positions(names, ids) < 0)


def prefix_new_ids(
    ids: pa.ChunkedArray, sides: Sides | None, table: Table, column: str
) -> pa.ChunkedArray:
    """Where both sides have a prefix, a table of new nodes must say which side each is on."""
    if sides is None or not (sides.source and sides.target):
        return ids
    for prefix in sides.source, sides.target:
        if table.find(prefix[:-1]) == column:
            return _add_prefix(ids, prefix)
    if not (starts_with(ids, sides.source) | starts_with(ids, sides.target)).all():
        raise InputError(
            f"{table.name} doesn't say which side of the edges its nodes are on.\n"
            f"Call its id column {quote(sides.source[:-1])} or {quote(sides.target[:-1])}."
        )
    return ids


def starts_with(ids: pa.ChunkedArray, prefix: str) -> np.ndarray:
    return mask(pc.starts_with(as_text(ids), prefix))


def without_prefix(ids: pa.ChunkedArray, prefix: str) -> pa.ChunkedArray:
    return pc.utf8_slice_codeunits(ids, len(prefix)) if prefix else ids


def _add_prefix(ids: pa.ChunkedArray, prefix: str) -> pa.ChunkedArray:
    whole = pc.replace_substring_regex(as_text(ids), r"^(-?\d+)\.0$", r"\1")
    return pc.binary_join_element_wise(prefix, whole, "") if prefix else ids


def _ask_about(listed: EdgeList, clashing: pa.ChunkedArray) -> None:
    if not len(clashing) or not matches(as_text(clashing), r"^\d+(\.0)?$").all():
        return
    if listed.edges.flip().among(listed.edges).mean() > 0.9:
        return  # Only edges within one kind of thing are listed both ways.
    source, target = quote(listed.columns.source), quote(listed.columns.target)
    ask(
        f"{listed.table.name}: {source} and {target} seem to name different things, but their ids "
        f"overlap: {len(clashing):,} in all, such as {quote(clashing[0])}.",
        "Pass --bipartite if equal ids are different nodes, or --no-bipartite if they are one.",
    )


def _name_different_things(first: str, second: str) -> bool:
    one, other = _things(first), _things(second)
    if not one or not other or one <= _ROLES or other <= _ROLES:
        return False
    return not any(_are_alike(a, b) for a in one for b in other)


def _end_named_as(nodes: NodeIds, names: tuple[str, str]) -> int | None:
    """0 or 1, if the node table is named for the things at one end."""
    things = _things(nodes.column) or _things(PurePath(nodes.file).name.partition(".")[0])
    fits = [any(_are_alike(a, b) for a in things for b in _things(name)) for name in names]
    return fits.index(True) if sum(fits) == 1 else None


def _things(name: str) -> set[str]:
    """The words of a name that may say what kind of thing it is."""
    words = re.findall(r"[^\W\d_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower())
    stems = (re.sub("(?<=...)(id|s)$", "", word) for word in words if word not in _PLAIN)
    return {stem for stem in stems if len(stem) > 1 or not stem.isascii()} - _PLAIN


def _are_alike(one: str, other: str) -> bool:
    """As "user" and "usera" are, or "lender" and "lendee"."""
    return one in other or other in one or one[:5] == other[:5]
