"""An experiment: split a data set, encode it, train on it and score it; with folds, repeatedly."""

import logging
import statistics
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from gcnkit.data.arguments import CallRecord
from gcnkit.data.datasets import DatabaseDataset, Dataset
from gcnkit.data.encoding import encode_dataset
from gcnkit.data.features.encoder import Encoded
from gcnkit.data.questions import asking_together
from gcnkit.data.records.columns import Rows
from gcnkit.data.records.labels import Classes, Flags
from gcnkit.data.splits.causality import with_past_classes_first
from gcnkit.data.splits.parts import PARTS
from gcnkit.data.summary import Summary, summarise
from gcnkit.errors import InputError, check_number, warn
from gcnkit.inference.kinds.clips import ClipInference
from gcnkit.metrics.intervals import HeldOut, details, gain_intervals, mean_scores
from gcnkit.metrics.scores import Scores, scores
from gcnkit.model.answering.replacing import list_lacks, score_without_data
from gcnkit.model.decision import Decision
from gcnkit.model.state import State
from gcnkit.nn.stgcn import STGCN
from gcnkit.objectives import Loss, objective_for
from gcnkit.objectives.regression import Regression
from gcnkit.report.decisions import decision_facts
from gcnkit.report.findings import findings
from gcnkit.report.skeleton import skeleton_facts
from gcnkit.report.verdict import describe_examples, verdict
from gcnkit.runtime.devices import running_on
from gcnkit.training.context import RunContext
from gcnkit.training.cost import check_scoring_fits
from gcnkit.training.search.choice import Choice
from gcnkit.training.storage.history import HISTORY
from gcnkit.training.tasks import task_type_for
from gcnkit.training.tasks.base import Task

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class FoldScores:
    """What is kept of a run on one split."""

    parts: dict[str, Scores]
    held_part: str
    held: HeldOut
    uses_edges: bool


@dataclass(frozen=True, eq=False)
class SplitRun:
    """All that comes of a run on one split."""

    state: State
    encoded: Encoded
    choice: Choice
    scores: FoldScores


@dataclass(frozen=True, eq=False)
class Experiment:
    dataset: Dataset
    seed: int
    device: torch.device
    choose: Callable[[Task], Choice]  # Trains what is to be kept: a preset, or a search's winner.
    context: RunContext
    decision: Decision
    loss: Loss | None
    favour_rare: bool = False
    transductive: bool = False  # Even if the data set was not read so.

    def __post_init__(self) -> None:
        dataset, processes = self.dataset, self.context.processes.size
        dataset.check_trainable()
        check_number("seed", self.seed, 0, 2**62)
        if processes > 1 and not task_type_for(dataset).can_be_sharded:
            raise InputError(
                f"Several processes share the nodes of one graph, not {dataset.unit}s.\n"
                "Run this command without torchrun."
            )
        if processes > 1 and dataset.num_nodes < processes:
            raise InputError(f"{dataset.name} has under {processes} nodes.\nUse fewer processes.")

    def run(self, folds: int | None, call: dict[str, CallRecord]) -> State:
        """With folds, they give the scores, and the model is then trained without a test part."""
        dataset = self.dataset
        if self.transductive:
            dataset = dataset.with_changes(transductive=True)
        dataset = dataset.prepare_examples(int(self.seed))
        holdout = dataset.holdout(int(self.seed))
        fold_splits, final_split = ([], holdout.split()) if folds is None else holdout.folds(folds)
        summary = summarise(dataset)
        if not summary.edges:
            warn(f"{dataset.name} has no edges between nodes, so the model sees each node alone.")
        for line in summary.lines():
            log.info(line)
        examples = with_past_classes_first(dataset.examples, final_split)
        dataset = dataset.with_changes(examples=examples)

        kept, fold_scores, is_cut_short = self._run_splits(dataset, fold_splits, final_split)
        state = kept.state
        scored = fold_scores or [kept.scores]
        held = HeldOut.pool([fold.held for fold in scored])
        metrics = _collect_metrics(kept, summary, scored, held)
        metrics["training"] = self._describe_training(state, is_cut_short)
        metrics |= self._describe_time(dataset)
        if lacks := list_lacks(state):
            metrics["replace"] = {"lacks": lacks, "scores": score_without_data(state)}
        folds_use_edges = [fold.uses_edges for fold in fold_scores]
        threshold = state.objective.find_threshold(state.predictor.postprocessing.calibration)
        metrics["verdict"] = verdict(
            metrics, kept.encoded, state.predictor, folds_use_edges, threshold
        )
        if isinstance(dataset, DatabaseDataset):
            metrics["verdict"] += describe_examples(dataset, held.rows)
        metrics["history"] = HISTORY.write(kept.choice.trial.train_state.history)
        state.metrics.update(metrics)
        state.findings.update(
            findings(dataset, summary, kept.encoded, held, _describe(state), call)
        )
        if (
            isinstance(truth := dataset.labels.take(held.rows), Classes | Flags)
            and dataset.unit != "pair"
        ):
            state.findings.update(decision_facts(truth, held, metrics.get("threshold")))
        inference = state.inference_on(state.dataset)
        network = state.predictor.network
        if isinstance(inference, ClipInference) and isinstance(network, STGCN) and summary.edges:
            state.findings["skeleton"] = skeleton_facts(inference, network)
        return state

    def _run_splits(
        self, dataset: Dataset, fold_splits: list[np.ndarray], final_split: np.ndarray
    ) -> tuple[SplitRun, list[FoldScores], bool]:
        """The run whose model is kept, the folds' scores, and whether Ctrl-C cut all that short."""
        titles = [f"Fold {k + 1} of {len(fold_splits)}" for k in range(len(fold_splits))]
        titles.append("The final model" if fold_splits else "Split")
        last: SplitRun | None = None
        all_scores = []
        for split, title in zip([*fold_splits, final_split], titles, strict=True):
            run = self._run_split(dataset, split, title)
            if run.choice.is_cut_short:
                return last or run, [], True  # A fold that has ended has the better model.
            last = run
            all_scores.append(run.scores)
        assert last is not None
        return last, all_scores[:-1], False

    def _run_split(self, dataset: Dataset, split: np.ndarray, title: str) -> SplitRun:
        past = dataset.past_rows(split)
        examples = replace(dataset.examples, split=split)
        objective = objective_for(examples, self.loss, dataset.prefers_medians)
        objective = self.decision.mark_positive(objective)
        sizes = ", ".join(f"{len(rows):,} {part}" for part, rows in objective.rows.items())
        log.info(f"{title}: {sizes} {dataset.unit}s.")
        check_scoring_fits(objective)
        with asking_together():
            stored, encoded = encode_dataset(
                dataset, split, objective.rows["train"], objective.labels
            )
        whole = task_type_for(dataset)(
            stored,
            objective,
            int(self.seed),
            self.device,
            featureless=encoded.encoder.identities > 0,
            favour_rare=self.favour_rare,
            context=self.context,
        )
        task = whole
        if past is not None and (earlier := stored.up_to(past)) is not stored:
            task = replace(
                whole, dataset=earlier, objective=objective.on(earlier.labels, earlier.split)
            )
        # Leaving inference mode also turns gradients on, whatever the caller has set.
        with (
            torch.inference_mode(False),
            running_on(self.device, ", a smaller --hidden, fewer --layers or --batch-size"),
        ):
            choice = self.choose(task)
            predictor, recipe = choice.trial.predictor, choice.trial.recipe
            encoder = encoded.encoder
            if not recipe.architecture.edge_features:  # New edges then need no such columns.
                stored = stored.with_edge_features(Rows())
                encoder = replace(encoder, edge_columns=[])
            for step in predictor.describe_steps():
                log.info(f"Predictions are {step}, which wins on validation.")
            state = State(predictor, recipe, whole.seed, stored, objective, encoder, self.device)
            state = self.decision.apply(state, must_reach=False)
            trees = task.own_trees
            held = whole.compare_held_out(state.scored_predictions, choice.features_only, trees)
        parts = objective.part_scores(state.scored_predictions)
        fold = FoldScores(parts, objective.held_part, held, predictor.uses_edges)
        return SplitRun(state, encoded, choice, fold)

    def _describe_training(self, state: State, is_cut_short: bool) -> dict[str, Any]:
        batch_size = state.recipe.optimization.batch_size
        return {
            "mode": "mini-batches" if batch_size else "whole graph",
            "batch_size": batch_size,
            "processes": self.context.processes.size,
            "interrupted": is_cut_short,
        }

    def _describe_time(self, prepared: Dataset) -> dict[str, Any]:
        if times := self.dataset.examples.time:
            return {"time": {"column": times.column, "transductive": prepared.transductive}}
        if self.dataset.transductive:
            return {"time": {"column": None, "transductive": True}}
        return {}


def _describe(state: State) -> str:
    steps = " and ".join(state.predictor.describe_steps())
    return f"{state.recipe}. Predictions are {steps}" if steps else str(state.recipe)


def _describe_objective(state: State) -> dict[str, Any]:
    if isinstance(state.objective, Regression):
        return {"loss": state.objective.name}
    threshold = state.predictor.postprocessing.calibration.threshold
    return {} if threshold is None else {"threshold": threshold}


def _collect_metrics(
    kept: SplitRun, summary: Summary, folds: list[FoldScores], held: HeldOut
) -> dict[str, Any]:
    objective, train_state = kept.state.objective, kept.choice.trial.train_state
    labels, held_part = objective.labels, folds[0].held_part
    parts = {part: mean_scores([fold.parts[part] for fold in folds]) for part in PARTS}
    metric = objective.primary_metric
    if "recall_at_10" in parts[held_part]:  # It is too slow to pick the epochs by.
        metric = "recall_at_10"
    if metric not in parts[held_part]:
        metric = next(iter(parts[held_part]))
    baselines = {
        name: mean_scores([scores(labels.take(f.held.rows), f.held.baselines[name]) for f in folds])
        for name in held.baselines
    }
    truth = labels.take(held.rows)
    fold_sizes = [len(fold.held.rows) for fold in folds]
    warm_epochs = train_state.history[1:] or train_state.history
    return {
        "task": labels.task,
        **_describe_objective(kept.state),
        "nodes": summary.nodes,
        "edges": summary.edges,
        **summary.members,
        "best_epoch": train_state.best_epoch,
        "epoch_seconds": statistics.median(epoch.seconds for epoch in warm_epochs),
        **parts,
        **({"folds": [fold.parts["test"] for fold in folds]} if len(folds) > 1 else {}),
        "baselines": baselines,
        "held_out": {
            "part": held_part,
            "rows": len(held.rows),
            "unit": kept.state.dataset.unit,
            "score": metric,
            **details(truth, held.predictions, parts[held_part], fold_sizes),
            "gain": gain_intervals(truth, held.predictions, held.baselines, metric),
        },
        "trials": kept.choice.tried,
    }
