"""A run: one split of a graph, made into a problem, trained on, and scored."""

import logging
import statistics
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import torch

from gcnkit.data.datasets.base import Graph
from gcnkit.data.features.encoder import Encoded, fit_encoder
from gcnkit.data.questions import asking_together
from gcnkit.data.splits.causality import (
    graph_up_to,
    past_rows,
    settle_times,
    with_past_classes_first,
)
from gcnkit.data.splits.pairs import with_pairs
from gcnkit.data.splits.parts import PARTS
from gcnkit.data.summary import Summary, summarise
from gcnkit.errors import InputError, check_number, warn
from gcnkit.metrics.intervals import HeldOut, details, gain_intervals, mean_scores
from gcnkit.metrics.scores import Scores, scores
from gcnkit.model.state import State
from gcnkit.nn.stgcn import STGCN
from gcnkit.objectives import objective_for
from gcnkit.report.findings import findings
from gcnkit.report.skeleton import skeleton_facts
from gcnkit.report.verdict import verdict
from gcnkit.runtime.devices import running_on
from gcnkit.training.context import RunContext
from gcnkit.training.cost import check_scoring_fits
from gcnkit.training.search.choice import Chosen
from gcnkit.training.tasks import task_type_for
from gcnkit.training.tasks.base import Task
from gcnkit.training.tasks.clips import ClipTask

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Scored:
    """What is kept of a fold."""

    parts: dict[str, Scores]
    part: str  # That of ``held``.
    held: HeldOut
    uses_edges: bool


@dataclass(frozen=True, eq=False)
class Runner:
    graph: Graph
    seed: int
    device: torch.device
    favour_rare: bool
    choose: Callable[[Task], Chosen]
    context: RunContext
    settings: dict[str, Any]

    def __post_init__(self) -> None:
        if not isinstance(self.graph, Graph):
            kind = type(self.graph).__name__
            raise InputError(f"Training takes the result of gcnkit.read, not a {kind}.")
        if not self.graph.for_links:
            self.graph.required_labels()
        check_number("seed", self.seed, 0, 2**62)
        if (size := self.context.processes.size) > 1:
            if self.graph._unit != "node":
                raise InputError(
                    f"Several processes share the nodes of one graph, not {self.graph._unit}s.\n"
                    "Run this command without torchrun."
                )
            if self.graph.num_nodes < size:
                raise InputError(f"{self.graph.name} has under {size} nodes.\nUse fewer processes.")

    def fitted(self, folds: int | None, call: dict[str, Any]) -> State:
        """With folds, they give the scores, and the model is then trained without a test part."""
        graph = with_pairs(self.graph, int(self.seed)) if self.graph.for_links else self.graph
        # The `arxiv` preset repeats a published protocol, in which messages run both ways in time.
        if self.settings.get("preset") == "arxiv":
            graph = graph.sharing_adjacency(transductive=True)
        graph = settle_times(graph)
        holdout = graph.holdout(int(self.seed))
        splits, split = ([], holdout.split(graph.split)) if folds is None else holdout.folds(folds)
        if not graph.adjacency.num_edges:
            warn(f"{graph.name} has no edges between nodes, so the model sees each node alone.")
        summary = summarise(graph)
        for line in summary.lines():
            log.info(line)
        graph = with_past_classes_first(graph, [*splits, split][-1])
        titles = [f"Fold {k} of {folds}" for k in range(1, len(splits) + 1)]
        titles.append("The final model" if splits else "Split")
        found, last, is_cut_short = list[Scored](), None, False
        for one, title in zip([*splits, split], titles, strict=True):
            run = self._run(graph, one, title)
            if is_cut_short := run[2].is_cut_short:  # A fold that has ended has the better model.
                last, found = last or run, []
                break
            last, found = run, [*found, run[-1]]
        assert last is not None
        (state, encoded, chosen, scored), found = last, found[:-1]
        held = HeldOut.pooled([fold.held for fold in found or [scored]])
        metrics = _metrics(state, summary, chosen, found or [scored], held)
        metrics["training"] = self._training(state, is_cut_short)
        if times := self.graph.times:
            metrics["time"] = {"column": times.column, "transductive": graph.transductive}
        elif self.graph.transductive:
            metrics["time"] = {"column": None, "transductive": True}
        facts = findings(graph, summary, encoded, held, str(state.predictor), call)
        task, network = state.task(state.graph), state.predictor.network
        if isinstance(task, ClipTask) and isinstance(network, STGCN) and summary.edges:
            facts["skeleton"] = skeleton_facts(task, network)
        metrics["verdict"] = verdict(
            metrics, encoded.leaks, state.predictor, [fold.uses_edges for fold in found]
        )
        metrics["history"] = [asdict(epoch) for epoch in chosen.trial.train_state.history]
        state.metrics.update(metrics)
        state.findings.update(facts)
        return state

    def _training(self, state: State, is_cut_short: bool) -> dict[str, Any]:
        size = state.predictor.recipe.batch_size
        return {
            "mode": "mini-batches" if size else "whole graph",
            "batch_size": size,
            "processes": self.context.processes.size,
            "interrupted": is_cut_short,
        }

    def _run(
        self, graph: Graph, split: np.ndarray, title: str
    ) -> tuple[State, Encoded, Chosen, Scored]:
        seed, device = int(self.seed), self.device
        past = past_rows(graph, split)
        objective = objective_for(graph.required_labels(), split)
        sizes = ", ".join(f"{len(rows):,} {part}" for part, rows in objective.rows.items())
        log.info(f"{title}: {sizes} {graph._unit}s.")
        check_scoring_fits(objective)
        with asking_together():
            encoded = fit_encoder(graph, objective.rows["train"], objective.labels, past)
        stored, featureless = graph.encoded(encoded.matrix, split), encoded.encoder.identities > 0
        kind, context = task_type_for(graph), self.context
        task = whole = kind(stored, objective, seed, device, featureless, self.favour_rare, context)
        if past is not None and (earlier := graph_up_to(stored, past)) is not stored:
            earlier_task = objective_for(earlier.required_labels(), np.asarray(earlier.split))
            task = replace(whole, graph=earlier, objective=earlier_task)
        # Leaving inference mode also turns gradients on, whatever the caller has set.
        with (
            torch.inference_mode(False),
            running_on(device, ", a smaller --hidden, fewer --layers or --batch-size"),
        ):
            chosen = self.choose(task)
            state = State(chosen.trial.predictor, seed, stored, encoded.encoder, device)
            predictions = state.stored_predictions
            held = HeldOut.of(
                whole, objective.rows[objective.held_part], predictions, chosen.features_only
            )
        uses_edges = state.predictor.recipe.edges
        scored = Scored(objective.part_scores(predictions), objective.held_part, held, uses_edges)
        return state, encoded, chosen, scored


def _metrics(
    state: State, summary: Summary, chosen: Chosen, folds: list[Scored], held: HeldOut
) -> dict[str, Any]:
    labels, history, part = state.objective.labels, chosen.trial.train_state.history, folds[0].part
    parts = {name: mean_scores([fold.parts[name] for fold in folds]) for name in PARTS}
    truth, lead = labels.take(held.rows), state.objective.lead
    lead = lead if lead in parts[part] else next(iter(parts[part]))
    baselines = {
        name: mean_scores([scores(labels.take(f.held.rows), f.held.baselines[name]) for f in folds])
        for name in held.baselines
    }
    return {
        "task": labels.task,
        "nodes": summary.nodes,
        "edges": summary.edges,
        **summary.members,
        "best_epoch": chosen.trial.train_state.best_epoch,
        "epoch_seconds": statistics.median(epoch.seconds for epoch in history[1:] or history),
        **parts,
        **({"folds": [fold.parts["test"] for fold in folds]} if len(folds) > 1 else {}),
        "baselines": baselines,
        "held_out": {
            "part": part,
            "rows": len(held.rows),
            "unit": state.graph._unit,
            "score": lead,
            **details(
                truth, held.predictions, parts[part], [len(fold.held.rows) for fold in folds]
            ),
            "gain": gain_intervals(truth, held.predictions, held.baselines, lead),
        },
        "trials": chosen.tried,
    }
