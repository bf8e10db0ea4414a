"""The one graph that all signals or clips lie on."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from gcnkit.data.assembly.collection.listing import Listing
from gcnkit.data.assembly.edge_table import EdgeList, UnknownNodes
from gcnkit.data.cells.ids import concat_ids, number_ids, positions
from gcnkit.data.cells.table import as_text
from gcnkit.data.datasets import (
    ClipDataset,
    Collection,
    Motion,
    SignalDataset,
)
from gcnkit.data.questions import ask
from gcnkit.data.records.columns import Rows
from gcnkit.data.records.edges import Edges
from gcnkit.data.records.examples import Examples
from gcnkit.data.records.segments import Segments
from gcnkit.errors import InputError, quote, quote_all, warn
from gcnkit.graph.skeletons import SKELETONS
from gcnkit.kernels.segments import starts_of


@dataclass(frozen=True, eq=False)
class Shared:
    nodes: pa.ChunkedArray
    edges: Edges
    skeleton: str | None = None

    @staticmethod
    def of_edges(listing: Listing, edge_list: EdgeList, unknown_nodes: UnknownNodes) -> "Shared":
        edges, strangers = edge_list.among(listing.names, listing.table.name, unknown_nodes)
        nodes = concat_ids(listing.names, strangers)
        if len(alone := np.setdiff1d(np.arange(len(nodes)), [edges.source, edges.target])):
            warn(
                f"{edge_list.table.name} has no edge at {quote_all(nodes.take(alone).to_pylist())}."
            )
        return Shared(nodes, edges)

    @staticmethod
    def of_skeleton(name: str, given: pa.ChunkedArray | None = None) -> "Shared":
        """Its joints are named, or numbered from 0 or from 1: whichever fits the ``given`` ids."""
        skeleton = SKELETONS[name]
        count = len(skeleton.joints)
        source, target = np.array(skeleton.edges, np.int32).T
        forms = [
            number_ids(0, count),
            number_ids(1, count + 1),
            pa.chunked_array([skeleton.joints]),
        ]
        fits = [0 if given is None else (positions(given, form) >= 0).sum() for form in forms]
        nodes = forms[int(np.argmax(fits))]
        if given is not None and fits[0] == fits[1] == len(given):
            ask(
                f"The joints of {name} could be numbered from 0 or from 1, as neither 0 nor "
                f"{count} is among them.",
                f"Call the joints by their names, such as {quote(skeleton.joints[0])}; or add one "
                f"row with blank values, for joint 0 or for joint {count}.",
            )
        is_text = given is not None and given.type == pa.string()
        return Shared(as_text(nodes) if is_text else nodes, Edges(source, target), name)

    @staticmethod
    def of_model(stored: Collection) -> "Shared":
        skeleton = stored.motion.skeleton if isinstance(stored, ClipDataset) else None
        return Shared(stored.node_ids, stored.edges, skeleton)

    def with_signals(
        self, name: str, ids: pa.ChunkedArray, features: Rows, places: np.ndarray | None = None
    ) -> SignalDataset:
        return SignalDataset(
            name=name,
            ids=ids,
            edges=self.edges,
            features=features,
            examples=Examples.of_each(len(ids)),
            node_ids=self.nodes,
            segments=Segments(np.arange(len(ids) + 1) * len(self.nodes), places),
        )

    def with_clips(
        self,
        name: str,
        ids: pa.ChunkedArray,
        values: np.ndarray,
        motion: Motion,
        frames: np.ndarray,
        frame_times: np.ndarray,
    ) -> ClipDataset:
        """``frames`` has the length of each."""
        return ClipDataset(
            name=name,
            ids=ids,
            edges=self.edges,
            features=Rows(matrix=values),
            examples=Examples.of_each(len(ids)),
            node_ids=self.nodes,
            segments=Segments(starts_of(frames) * motion.people * len(self.nodes)),
            motion=motion,
            frame_times=frame_times,
        )

    def rows(self, listing: Listing) -> np.ndarray:
        """The node that each row of the table describes."""
        found = positions(listing.names, self.nodes)[listing.node]
        if (unknown := found < 0).any():
            raise listing.table.error(
                unknown,
                f"{quote(listing.names[int(listing.node[unknown][0])])} is not one of the "
                f"{len(self.nodes):,} nodes of {self.skeleton or 'the shared graph'}",
                f"Those are {quote_all(self.nodes.to_pylist())}. Correct the id, or remove "
                "the row.",
            )
        return found


def skeleton_name(links: list[object]) -> str | None:
    """The known skeleton that stands for the edge table, unless a file has that name."""
    name = str(links[0]).lower() if len(links) == 1 and isinstance(links[0], str | Path) else ""
    return name if name in SKELETONS and not Path(str(links[0])).exists() else None


def read_signals(listing: Listing, shared: Shared) -> SignalDataset:
    count, size = len(listing.ids), len(shared.nodes)
    places = listing.owner.astype(np.int64) * size + shared.rows(listing)
    listing.check_distinct(places, "For frames of a sequence, name their column with --time.")
    if count * size > 4 * len(places) and count > 1:
        raise InputError(
            f"{listing.table.name}: the edges name no graph, so all {count:,} graphs would share "
            f"them, but each lists few of their {size:,} nodes.\n"
            f"Add the column {quote(listing.columns.graph)} to the edge table."
        )
    if absent := count * size - len(places):
        warn(f"{listing.table.name}: {absent:,} nodes of the signals have no row, and are blank.")
    return shared.with_signals(listing.table.name, listing.ids, Rows(), places)
