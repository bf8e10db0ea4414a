"""What a call of `predict`, `embed` or `evaluate` asks about."""

import dataclasses
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from gcnkit.atomic import expand_home
from gcnkit.data.assembly.collection.opening import read_collection
from gcnkit.data.assembly.edge_table import UnknownNodes, read_edge_list
from gcnkit.data.assembly.join import Joined, join
from gcnkit.data.datasets import Collection, GraphDataset, LinkDataset, SingleGraphDataset
from gcnkit.data.features.edges import encode_new_edges
from gcnkit.data.io.gather import gather
from gcnkit.data.io.opening import open_arrays
from gcnkit.data.options import Options
from gcnkit.data.records.columns import Columns, Rows
from gcnkit.data.records.edges import Edges
from gcnkit.data.schema.edge_columns import edge_columns
from gcnkit.data.schema.non_links import link_label, link_states
from gcnkit.data.schema.sides import keep_apart
from gcnkit.errors import InputError, pluralise, warn
from gcnkit.model.state import State


@dataclass(frozen=True, eq=False, kw_only=True)
class Request:
    nodes: list[Any] = field(default_factory=list)
    edges: list[Any] = field(default_factory=list)
    features: Any = None
    given: Columns = field(default_factory=Columns)
    unknown_nodes: UnknownNodes = "error"
    replace: bool = False  # The data that is given is all there is.
    pairs: list[Any] = field(default_factory=list)
    top: int | None = None
    at: Any = None
    targets: Any = None

    @property
    def files(self) -> list[Path]:
        sources = [*self.nodes, *self.edges, *self.pairs, self.features, self.targets]
        return [expand_home(source) for source in sources if isinstance(source, str | os.PathLike)]

    @property
    def adds_data(self) -> bool:
        others = self.features, self.at, self.targets
        return bool(self.nodes or self.edges) or any(other is not None for other in others)

    def join_to(self, state: State, relabelling: bool = False) -> Joined:
        """The data set to run on, and its rows that have ids and are asked about."""
        stored = state.dataset
        if self.at is not None or self.targets is not None:
            raise InputError(
                "The model was not trained on a database.\nLeave out --at and --targets."
            )
        if not isinstance(stored, LinkDataset) and self.pairs:
            raise InputError(
                f"--pairs asks about links, but the model predicts for {stored.unit}s.\n"
                "Train one with --task link."
            )
        if not isinstance(stored, Collection) and (self.given.graph or self.given.time):
            raise InputError("The model was trained on one graph.\nLeave out --graph and --time.")
        if not self.adds_data:
            dataset = stored.with_all_edges() if isinstance(stored, LinkDataset) else stored
            return Joined(dataset, np.arange(len(stored.ids)), None)
        if isinstance(stored, Collection):
            return self._read_new_members(state, stored)
        assert isinstance(stored, SingleGraphDataset)
        data = self.nodes, self.edges, self.features, self.given, self.unknown_nodes
        relabelling = relabelling and not isinstance(stored, LinkDataset)
        return join(stored, state.encoder, *data, relabelling)

    def with_pairs(
        self, dataset: LinkDataset, find_states: bool = False
    ) -> tuple[LinkDataset, np.ndarray | None]:
        """The data set with the listed pairs as its rows, and perhaps which of them are links."""
        table = gather([], self.pairs, self.given).edge_table(
            dataset.ids, self.given, qualify=False
        )
        for name in self.given.label:
            table.require(name, "named by --label")
        label = link_label(table, self.given.label)
        given = dataclasses.replace(self.given, weight=None)
        columns = edge_columns(
            table.without([label]), dataset.ids, given, dataset.columns, find_states
        )
        listed = keep_apart(read_edge_list(table, columns, directed=False), dataset.sides)
        places = listed.positions(dataset.ids)
        pairs = Edges(places[listed.edges.source], places[listed.edges.target])
        keep = (pairs.source >= 0) & (pairs.target >= 0)
        if self.unknown_nodes != "drop" and not keep.all():
            remedy = "Describe new nodes in a node table, or pass --unknown-nodes drop."
            raise listed.unknown(dataset.ids, "the model", remedy)
        if not keep.all():
            warn(
                f"{table.name}: dropped {pluralise(int((~keep).sum()), 'pair')} with an "
                "unknown end."
            )
        states = link_states(listed, label)[keep] if find_states else None
        return dataset.with_pairs(pairs.select(keep)), states

    def _read_new_members(self, state: State, stored: Collection) -> Joined:
        if not self.nodes:
            raise InputError(
                f"--edges and --features describe new {stored.unit}s.\nName those too."
            )
        if self.given.time and stored.unit != "clip":
            raise InputError(f"The model was trained on {stored.unit}s.\nLeave out --time.")
        arrays = open_arrays(self.nodes[0]) if len(self.nodes) == 1 else None
        options = Options(self.given, features=self.features, unknown_nodes=self.unknown_nodes)
        options = dataclasses.replace(
            options, conventions=dataclasses.replace(state.encoder.conventions, kinds={})
        )
        new, labels = read_collection(self.nodes, arrays, self.edges, options, stored)
        if isinstance(new, GraphDataset) and isinstance(stored, GraphDataset):
            _warn_of_graphs_without_edges(new, stored)
        x = state.encoder.encode(new.features, new.num_listed_rows, new.name)
        if state.encoder.edge_columns:
            of_edges = encode_new_edges(state.encoder, new.edge_features.table, new.name)
            new = new.with_edge_features(Rows(matrix=of_edges))
        return Joined(new.with_encoding(x, None), np.arange(len(new.ids)), labels)


def _warn_of_graphs_without_edges(new: GraphDataset, stored: GraphDataset) -> None:
    if (bare := new.count_without_edges()) and len(stored.ids) and not stored.count_without_edges():
        warn(
            f"{bare:,} of the new graphs have several nodes but no edges, unlike any in "
            "training. Check that --edges lists theirs."
        )
