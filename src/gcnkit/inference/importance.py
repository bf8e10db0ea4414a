"""What matters overall: how much the error grows when a column is shuffled (Breiman 2001)."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch

from gcnkit.data.datasets import ClipDataset, NodeDataset
from gcnkit.data.features.encoder import Encoder
from gcnkit.data.matrices import Matrix, concat_dense
from gcnkit.data.records.columns import Rows
from gcnkit.data.records.labels import Labels
from gcnkit.inference.base import Inference
from gcnkit.inference.kinds.database import DatabaseInference
from gcnkit.inference.predictor import Predictor

MOST_ROWS = 2000
WIDE = 64  # Features of a matrix, past which a brief look takes them together.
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
    def logits(self, columns: range, only_own: bool) -> np.ndarray:
        """Of the rows, with these of the `names` shuffled: everywhere, or in the rows alone."""


@dataclass(frozen=True, eq=False)
class _FeatureShuffler(_Shuffler):
    widths: dict[str, int]  # Of the nodes' columns, and then of the edges'.

    @property
    def names(self) -> list[str]:
        return list(self.widths)

    def logits(self, columns: range, only_own: bool) -> np.ndarray:
        dataset = self.inference.dataset
        x, of_edges = dataset.feature_matrix, dataset.edge_features.matrix
        first, end = np.cumsum([0, *self.widths.values()])[[columns.start, columns.stop]]
        rng = np.random.default_rng(0)
        order = rng.permutation(x.shape[0])
        if only_own:
            order = np.where(
                np.isin(np.arange(len(order)), self.rows), order, np.arange(len(order))
            )
        changes = {"features": Rows(matrix=_shuffle(x, order, first, end))}
        if end > x.shape[1] and not only_own:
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

    def logits(self, columns: range, only_own: bool) -> np.ndarray:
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

    def measure_error(logits: np.ndarray, calibration: Any) -> float:
        return float(objective.errors(truth, objective.predictions(logits, calibration)).mean())

    calibration = predictor.postprocessing.calibration
    usual = measure_error(inference.logits(predictor, rows), calibration)
    constant = np.tile(objective.prior_logits, (len(rows), 1))
    unit = measure_error(constant, objective.default_calibration) or 1.0

    def measure(columns: range, only_own: bool = False) -> float:
        return (measure_error(shuffler.logits(columns, only_own), calibration) - usual) / unit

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

    columns = []
    for run in sorted(found, key=found.__getitem__, reverse=True):
        name = names[run[0]] if len(run) == 1 else f"{names[run[0]]} to {names[run[-1]]}"
        column: dict[str, Any] = {"name": name, "importance": (total := found[run])}
        if isinstance(dataset, NodeDataset):
            own = total
            if predictor.uses_edges and total > 0:
                # The rows are each other's neighbours too, by about their share of the nodes.
                share = min(len(rows) / dataset.num_nodes, 0.9)
                own = float(np.clip((measure(run, True) - share * total) / (1 - share), 0, total))
            column |= {"own": own, "neighbours": total - own}
        columns.append(column)
    return columns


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
        shuffled = concat_dense([x], axis=0)
        shuffled[:, first:end] = x[order, first:end]
        return shuffled
    return sp.hstack([x[:, :first], x[:, first:end][order], x[:, end:]], "csr")
