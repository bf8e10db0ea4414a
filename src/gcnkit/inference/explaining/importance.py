"""What matters overall: how much the error grows when a column is shuffled (Breiman 2001)."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch

from gcnkit.data.datasets import ClipDataset, NodeDataset
from gcnkit.data.features.encoder import Encoder
from gcnkit.data.matrices import Matrix
from gcnkit.data.records.columns import Rows
from gcnkit.data.records.labels import Labels
from gcnkit.data.splits.parts import sample
from gcnkit.graph import Adjacency
from gcnkit.inference.base import Inference
from gcnkit.inference.kinds.database import DatabaseInference
from gcnkit.inference.predictor import Predictor
from gcnkit.metrics.calibration import Calibration
from gcnkit.runtime import scratch

MOST_ROWS = 2000
COPIED_ROWS = 4096  # At a time.
WIDE = 64  # Features of a matrix, past which a brief look takes them together.
SPLIT, SLIGHT = 12, 0.002  # The first so many columns above that are told into own and neighbours'.
LARGE = 50_000  # Nodes.
# How many groups of columns are measured: briefly and in full, each on a small and a large graph.
BUDGETS = {True: (60, 12), False: (300, 60)}


@dataclass(frozen=True, eq=False)
class _Shuffler(ABC):
    inference: Any
    predictor: Predictor
    rows: np.ndarray

    @property
    @abstractmethod
    def names(self) -> list[str]: ...

    @abstractmethod
    def logits(self, columns: range, among: np.ndarray | None) -> np.ndarray:
        """Of the rows, with these of the `names` shuffled: everywhere, or in a mask of nodes."""


@dataclass(frozen=True, eq=False)
class _FeatureShuffler(_Shuffler):
    widths: dict[str, int]  # Of the nodes' columns, and then of the edges'.

    @property
    def names(self) -> list[str]:
        return list(self.widths)

    def logits(self, columns: range, among: np.ndarray | None) -> np.ndarray:
        dataset = self.inference.dataset
        x, of_edges = dataset.feature_matrix, dataset.edge_features.matrix
        first, end = np.cumsum([0, *self.widths.values()])[[columns.start, columns.stop]]
        rng = np.random.default_rng(0)
        order = rng.permutation(x.shape[0])
        if among is not None:
            order = np.where(among, order, np.arange(len(order)))
        changes = {"features": Rows(matrix=_shuffle(x, order, first, end))}
        if end > x.shape[1] and (among is None or among.mean() > 0.5):
            span = max(first - x.shape[1], 0), end - x.shape[1]
            order = rng.permutation(len(of_edges))
            changes["edge_features"] = Rows(matrix=_shuffle(of_edges, order, *span))
        shuffled = dataset.with_changes(**changes)
        vars(shuffled)["message_graph"] = dataset.message_graph
        return replace(self.inference, dataset=shuffled).logits(self.predictor, self.rows)


@dataclass(frozen=True, eq=False)
class _DatabaseShuffler(_Shuffler):
    inputs: tuple[Any, ...]
    meanings: list[list[str]]  # Of the aggregates, and then of each sequence's events.

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(name for some in self.meanings for name in some))

    def logits(self, columns: range, among: np.ndarray | None) -> np.ndarray:
        aggregates, events = self.inputs
        wanted = self.names[columns.start : columns.stop]
        shuffled = []
        for x, names in zip(
            [aggregates, *(e.features for e in events)], self.meanings, strict=True
        ):
            order = torch.from_numpy(np.random.default_rng(0).permutation(len(x))).to(x.device)
            is_wanted = torch.from_numpy(np.isin(names, wanted)).to(x.device)
            shuffled.append(torch.where(is_wanted, x[order], x))
        events = [replace(e, features=x) for e, x in zip(events, shuffled[1:], strict=True)]
        return self.inference.logits_of_inputs(self.predictor, shuffled[0], events)


def measure_importance(
    inference: Inference,
    predictor: Predictor,
    encoder: Encoder,
    rows: np.ndarray,
    truth: Labels,
    is_brief: bool,
) -> list[dict[str, Any]]:
    """The largest first, each as a share of the error of a constant answer.

    Too many columns are measured in runs, of which the most important are halved again.
    """
    objective, dataset = inference.objective, inference.dataset
    shuffler = _make_shuffler(inference, predictor, encoder, rows, is_brief)
    names = shuffler.names

    def measure_errors(logits: np.ndarray, calibration: Calibration) -> np.ndarray:
        return objective.errors(truth, objective.predictions(logits, calibration))

    calibration = predictor.postprocessing.calibration
    usual = measure_errors(inference.logits(predictor, rows), calibration)
    constant = np.tile(objective.prior_logits, (len(rows), 1))
    unit = float(measure_errors(constant, objective.default_calibration).mean()) or 1.0

    def add_errors(columns: range, among: np.ndarray | None = None) -> np.ndarray:
        return (measure_errors(shuffler.logits(columns, among), calibration) - usual) / unit

    def measure(columns: range) -> float:
        return float(add_errors(columns).mean())

    def find_own_share(columns: range) -> float:
        """For some nodes, their own values are shuffled, and then those of all other nodes."""
        is_apart = _choose_apart(dataset.adjacency, rows)
        parts = (add_errors(columns, among)[is_apart[rows]] for among in (is_apart, ~is_apart))
        own, others = (max(float(part.mean()), 1e-9) for part in parts)
        return own / (own + others)

    budget = BUDGETS[is_brief][
        dataset.num_nodes > LARGE and not isinstance(inference, DatabaseInference)
    ]
    count = len(names) if len(names) <= budget else budget // 3
    runs = [range(k * len(names) // count, (k + 1) * len(names) // count) for k in range(count)]
    found = {run: measure(run) for run in runs}
    for _ in range((budget - count) // 2):
        if run := max((run for run in found if len(run) > 1), key=found.__getitem__, default=None):
            del found[run]
            found |= {half: measure(half) for half in (run[: len(run) // 2], run[len(run) // 2 :])}

    columns: list[dict[str, Any]] = []
    for run in sorted(found, key=found.__getitem__, reverse=True):
        name = names[run[0]] if len(run) == 1 else f"{names[run[0]]} to {names[run[-1]]}"
        column: dict[str, Any] = {"name": name, "importance": (total := found[run])}
        if isinstance(dataset, NodeDataset) and total > SLIGHT and len(columns) < SPLIT:
            own = total * find_own_share(run) if predictor.uses_edges else total
            column |= {"own": own, "neighbours": total - own}
        columns.append(column)
    return columns


def _choose_apart(adjacency: Adjacency, rows: np.ndarray) -> np.ndarray:
    """A mask of some of the rows: a small share of the nodes, of which no two are neighbours."""
    some = sample(rows, max(adjacency.num_nodes // 20, 50))
    pattern = adjacency.matrix.pattern
    starts, slots = pattern.slots_of(some)
    ends = np.stack([some.repeat(np.diff(starts)), pattern.columns[slots]])
    is_apart = np.zeros(adjacency.num_nodes, bool)
    is_apart[some] = True
    is_apart[ends.max(axis=0)[is_apart[ends[1]] & (ends[0] != ends[1])]] = False
    return is_apart


def _make_shuffler(
    inference: Inference, predictor: Predictor, encoder: Encoder, rows: np.ndarray, is_brief: bool
) -> _Shuffler:
    if isinstance(inference, DatabaseInference):
        meanings = [[m.column_name for m in some] for some in inference.list_input_meanings()]
        return _DatabaseShuffler(inference, predictor, rows, inference.gather(rows), meanings)
    widths = {column.name: len(column.feature_names) for column in encoder.columns}
    if isinstance(inference.dataset, ClipDataset):
        widths = dict.fromkeys(inference.dataset.motion.channels, 1)
    elif is_brief and encoder.matrix_width > WIDE:
        widths[f"(a matrix of {encoder.matrix_width:,})"] = encoder.matrix_width
    else:
        widths |= {f"x{k}" + "'" * (f"x{k}" in widths): 1 for k in range(encoder.matrix_width)}
    widths |= {f"edges: {each.name}": len(each.feature_names) for each in encoder.edge_columns}
    return _FeatureShuffler(inference, predictor, rows, widths)


def _shuffle(x: Matrix, order: np.ndarray, first: int, end: int) -> Matrix:
    """A copy, in which the columns of that range have their rows in this order."""
    if first >= x.shape[1]:
        return x
    if isinstance(x, np.ndarray):
        shuffled = scratch.large_array(x.shape)
        for lo in range(0, len(x), COPIED_ROWS):
            block = slice(lo, lo + COPIED_ROWS)
            shuffled[block] = x[block]
            shuffled[block, first:end] = x[order[block], first:end]
        scratch.page_out(x)
        return shuffled
    return sp.hstack([x[:, :first], x[:, first:end][order], x[:, end:]], "csr")
