"""A sample of the embeddings, laid out in a plane."""

from dataclasses import dataclass

import numpy as np

from gcnkit.data.datasets import (
    Dataset,
    LinkDataset,
)
from gcnkit.data.records.labels import Labels, Quantities
from gcnkit.data.splits.parts import sample
from gcnkit.objectives import Objective

POINTS = 1000
FEW_CLASSES = 5  # With more, two components heap them on each other.


class Degrees(Quantities):
    """Colours for a link model's nodes, whose vectors hold any number of groups."""


@dataclass(frozen=True, eq=False)
class Map:
    points: np.ndarray
    labels: Labels
    method: str


def mapped_rows(dataset: Dataset, objective: Objective) -> tuple[np.ndarray, Labels]:
    """Rows that weren't trained on, as the others would look better sorted, and their colours."""
    if isinstance(dataset, LinkDataset):
        rows = sample(np.arange(dataset.num_nodes), POINTS)
        return rows, Degrees(dataset.sizes[rows].astype(float), ["neighbours"])
    rows = sample(np.union1d(objective.rows["valid"], objective.rows["test"]), POINTS)
    return rows, objective.labels.take(rows)


def embedding_map(vectors: np.ndarray, labels: Labels) -> Map:
    centred = np.pad(vectors - vectors.mean(axis=0), ((0, 2), (0, 1))).astype(np.float64)
    left, sizes, _ = np.linalg.svd(centred, full_matrices=False)
    components = (left * sizes)[: len(vectors), :30]
    few = len(labels.names) <= FEW_CLASSES and not isinstance(labels, Degrees)
    if few or len(np.unique(vectors, axis=0)) < 50:
        return Map(components[:, :2], labels, "their first two principal components")
    from sklearn.manifold import TSNE  # It takes a second to import.

    layout = TSNE(perplexity=min(30, len(vectors) / 4), max_iter=400, angle=0.8, random_state=0)
    return Map(layout.fit_transform(components), labels, "t-SNE")
