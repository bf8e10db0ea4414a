"""What a call of `predict`, `embed` or `evaluate` asks about."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gcnkit.data.assembly.collection.opening import read_collection
from gcnkit.data.assembly.edge_table import UnknownNodes, read_edge_list
from gcnkit.data.assembly.join import Joined, join
from gcnkit.data.datasets import (
    Collection,
    GraphDataset,
    LinkDataset,
    SingleGraphDataset,
)
from gcnkit.data.io.files import as_list
from gcnkit.data.io.gather import gather
from gcnkit.data.io.opening import open_arrays
from gcnkit.data.options import Options
from gcnkit.data.records.columns import Columns
from gcnkit.data.records.edges import Edges
from gcnkit.data.schema.edge_columns import edge_columns
from gcnkit.data.schema.non_links import link_label, link_states
from gcnkit.data.schema.sides import keep_apart
from gcnkit.errors import InputError, counted, warn
from gcnkit.model.state import State

_COLUMNS = "id", "source", "target", "weight", "graph", "time"


@dataclass(frozen=True, eq=False)
class Request:
    nodes: list[Any]
    edges: list[Any]
    features: Any
    given: Columns
    unknown_nodes: UnknownNodes
    pairs: list[Any]
    top: int | None

    @staticmethod
    def of(call: dict[str, Any]) -> "Request":
        """From a method's arguments."""
        named = {role: None if call[role] is None else str(call[role]) for role in _COLUMNS}
        given = Columns(label=[str(name) for name in as_list(call.get("label"))], **named)
        nodes, edges, pairs = (as_list(call.get(name)) for name in ("nodes", "edges", "pairs"))
        return Request(
            nodes, edges, call["features"], given, call["unknown_nodes"], pairs, call.get("top")
        )

    @property
    def adds_data(self) -> bool:
        return bool(self.nodes or self.edges) or self.features is not None

    def joined(self, state: State, relabelling: bool = False) -> Joined:
        """The graph to run on, and its rows that have ids and are asked about."""
        stored = state.dataset
        if not isinstance(stored, LinkDataset) and (self.pairs or self.top is not None):
            raise InputError(
                f"--pairs and --top ask about links, but the model predicts for {stored.unit}s.\n"
                "Train one with --task link."
            )
        if not isinstance(stored, Collection) and (self.given.graph or self.given.time):
            raise InputError("The model was trained on one graph.\nLeave out --graph and --time.")
        if not self.adds_data:
            graph = stored.with_all_edges() if isinstance(stored, LinkDataset) else stored
            return Joined(graph, np.arange(len(stored.ids)), None)
        if isinstance(stored, Collection):
            return self._new_members(state, stored)
        assert isinstance(stored, SingleGraphDataset)
        data = self.nodes, self.edges, self.features, self.given, self.unknown_nodes
        return join(
            stored, state.encoder, *data, relabelling and not isinstance(stored, LinkDataset)
        )

    def with_pairs(
        self, graph: LinkDataset, find_states: bool = False
    ) -> tuple[LinkDataset, np.ndarray | None]:
        """The graph with the listed pairs as its rows; and if the table says, which are links."""
        table = gather([], self.pairs, self.given).edge_table(graph.ids, self.given, qualify=False)
        for name in self.given.label:
            table.require(name, "named by --label")
        label = link_label(table, self.given.label)
        given = replace(self.given, weight=None)
        columns = edge_columns(table.without([label]), graph.ids, given, graph.columns, find_states)
        listed = keep_apart(read_edge_list(table, columns, directed=False), graph.sides)
        places = listed.positions(graph.ids)
        pairs = Edges(places[listed.edges.source], places[listed.edges.target])
        keep = (pairs.source >= 0) & (pairs.target >= 0)
        if self.unknown_nodes != "drop" and not keep.all():
            remedy = "Describe new nodes in a node table, or pass --unknown-nodes drop."
            raise listed.unknown(graph.ids, "the model", remedy)
        if not keep.all():
            warn(
                f"{table.name}: dropped {counted(int((~keep).sum()), 'pair')} with an unknown end."
            )
        states = link_states(listed, label)[keep] if find_states else None
        return graph.with_pairs(pairs.select(keep)), states

    def _new_members(self, state: State, stored: Collection) -> Joined:
        if not self.nodes:
            raise InputError(
                f"--edges and --features describe new {stored.unit}s.\nName those too."
            )
        if self.given.time and stored.unit != "clip":
            raise InputError(f"The model was trained on {stored.unit}s.\nLeave out --time.")
        arrays = open_arrays(self.nodes[0]) if len(self.nodes) == 1 else None
        options = Options(self.given, features=self.features, unknown_nodes=self.unknown_nodes)
        options = replace(options, conventions=replace(state.encoder.conventions, kinds={}))
        new, labels = read_collection(self.nodes, arrays, self.edges, options, stored)
        if isinstance(new, GraphDataset) and isinstance(stored, GraphDataset):
            _warn_of_graphs_without_edges(new, stored)
        x = state.encoder.encode(new.features, new.num_listed_rows, new.name)
        return Joined(new.with_encoding(x, None), np.arange(len(new.ids)), labels)


def _warn_of_graphs_without_edges(new: GraphDataset, stored: GraphDataset) -> None:
    if (bare := new.count_without_edges()) and not stored.count_without_edges():
        warn(
            f"{bare:,} of the new graphs have several nodes but no edges, unlike any in "
            "training. Check that --edges lists theirs."
        )
