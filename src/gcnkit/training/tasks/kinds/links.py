"""Learning which pairs of nodes are linked."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from gcnkit.data.datasets import LinkDataset
from gcnkit.inference.kinds.links import LinkInference
from gcnkit.inference.trees.blend import View
from gcnkit.metrics.scores import Predictions
from gcnkit.training.cost import network_bytes, network_seconds
from gcnkit.training.loop import TrainState
from gcnkit.training.recipe import Recipe
from gcnkit.training.strategies.edge_masking import HIDDEN, EdgeMasking
from gcnkit.training.strategies.neighbour_sampling import batch_room, shorten_for_batches
from gcnkit.training.tasks.base import Task, Trial
from gcnkit.training.tasks.link_baselines import list_link_baselines
from gcnkit.training.tasks.mutations import LINK_MUTATIONS
from gcnkit.training.tasks.ranker_fitting import fit_ranker

ENTRY_SECONDS = 5e-7  # For drawing a step's pairs, and normalising what is left of the graph.
TREE_COLUMNS = 32


class LinkTask(Task[LinkDataset]):
    inference: LinkInference

    mutations = LINK_MUTATIONS
    tunable = (*Task.tunable, "normalization", "batch_norm", "skip", "drop_input", "unit_rows")

    def starting_recipes(self) -> list[Recipe]:
        is_wide = self.features.shape[1] > self.dataset.num_nodes / 10
        plain = Recipe.of(layers=2, hidden=64, epochs=3000, patience=100)
        if not is_wide:
            return [
                plain.replace(dropout=0.1, batch_norm=True, skip=True),
                plain.replace(dropout=0.1),
            ]
        plain = plain.replace(dropout=0.2 if self.featureless else 0.5, drop_input=True)
        return [plain.replace(layers=1, skip=True), plain]

    def epoch_cost(self, recipe: Recipe) -> float:
        architecture = recipe.architecture
        layers = network_seconds(architecture, self.adjacency, self.features, architecture.hidden)
        if size := recipe.optimization.batch_size:
            layers *= 1 + self._count_steps(recipe) * min(
                batch_room(size) / self.dataset.num_nodes, 1
            )
        return layers + ENTRY_SECONDS * len(self.adjacency.matrix.pattern.columns)

    def memory(self, recipe: Recipe) -> int:
        nodes, features = self.features.shape
        hidden, batch_size = recipe.architecture.hidden, recipe.optimization.batch_size
        in_step = min(batch_room(batch_size), nodes) if batch_size else nodes
        return network_bytes(recipe, in_step, features, hidden) + 4 * nodes * hidden

    def finalise_recipe(self, recipe: Recipe) -> Recipe:
        if recipe.optimization.batch_size:
            recipe = shorten_for_batches(recipe, self._count_steps(recipe))
        return super().finalise_recipe(recipe)

    def make_strategy(self, network: Any, recipe: Recipe, train_state: TrainState) -> EdgeMasking:
        return EdgeMasking(network, recipe, self.inference, self.seed)

    def postprocess(self, trial: Trial, features_only: Trial | None) -> Trial:
        """The structural evidence is kept unless it ranks the validation links worse."""
        inference = self.inference
        products = inference.make_products(trial.predictor)
        ranked = trial.predictor.with_postprocessing(
            ranker=fit_ranker(inference, products, self.seed)
        )
        scorer = inference.make_scorer(ranked)
        before, after = (inference.rank_part(each, "valid")["mrr"] for each in (products, scorer))
        if after.sum() < before.sum():
            return trial
        pairs = self.dataset.pairs.select(self.objective.rows["valid"])
        valid = self.validate(scorer.score_pairs(pairs)[:, None])
        predictor = ranked.with_postprocessing(calibration=valid.calibration)
        return replace(trial, predictor=predictor, valid=valid)

    @property
    def own_view(self) -> View | None:
        if self.featureless:
            return None
        filled = np.ravel((self.features != 0).sum(axis=0))
        return View(np.sort(np.argsort(-filled, kind="stable")[:TREE_COLUMNS]))

    def baselines(self, rows: np.ndarray) -> dict[str, Predictions]:
        inference, sides = self.inference, self.dataset.side_masks
        found = {}
        for name, scorer in list_link_baselines(inference.links, sides and sides[0]).items():
            values = scorer.score_pairs(self.dataset.pairs.select(rows))[:, None]
            ranks = inference.rank_part(scorer, self.objective.held_part)[rows]
            found[name] = Predictions(values, values > 0, np.full(len(rows), np.nan), 0, ranks)
        return found

    def _count_steps(self, recipe: Recipe) -> int:
        links = HIDDEN * len(self.inference.list_links("train"))
        return math.ceil(links / (recipe.optimization.batch_size or links))
