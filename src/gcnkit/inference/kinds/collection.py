"""What graphs, signals and clips have in common: each is an example, and they come in batches."""

from abc import abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from gcnkit.data.datasets import Collection, Dataset
from gcnkit.data.matrices import Matrix, dense
from gcnkit.inference.base import Inference
from gcnkit.inference.predictor import Predictor
from gcnkit.inference.trees.blend import View
from gcnkit.kernels.launch import taking_the_threads
from gcnkit.nn.models.architecture import Architecture

PASS_FLOATS = 2**21  # In one layer's output, when predicting.

# The network's arguments for some members. With a generator they are for training, and may vary.
Collate = Callable[[np.ndarray, np.random.Generator | None], tuple[Any, ...]]
Kind = TypeVar("Kind", bound=Dataset, covariant=True)
Members = TypeVar("Members", bound=Collection, covariant=True)


@dataclass(frozen=True, eq=False)
class Loader:
    collate: Collate
    sizes: np.ndarray  # The rows that each member has in a layer.
    width: int  # Of those rows.

    @torch.no_grad()
    def evaluate(self, function: Callable[..., Tensor], members: np.ndarray) -> Tensor:
        """``function`` of these members' inputs, in batches of a bounded size."""
        batch_of = np.cumsum(self.sizes[members]) // (PASS_FLOATS / self.width)
        batches = np.split(members, np.flatnonzero(np.diff(batch_of)) + 1)
        return torch.cat([function(*self.collate(batch, None)) for batch in batches])


class BatchedInference(Inference[Kind]):
    """Its network has `embed`, which takes what `forward` takes."""

    @abstractmethod
    def loader(self, architecture: Architecture) -> Loader: ...

    def setting(self) -> AbstractContextManager[Any]:
        """What the network runs within."""
        return taking_the_threads()

    def network_logits(self, predictor: Predictor, rows: np.ndarray) -> np.ndarray:
        return self._evaluate(predictor.frozen_network(self.device), predictor, rows)

    def embeddings(self, predictor: Predictor, entities: np.ndarray) -> np.ndarray:
        return self._evaluate(predictor.frozen_network(self.device).embed, predictor, entities)

    def _evaluate(
        self, function: Callable[..., Tensor], predictor: Predictor, members: np.ndarray
    ) -> np.ndarray:
        with self.setting():
            return self.loader(predictor.architecture).evaluate(function, members).cpu().numpy()


class CollectionInference(BatchedInference[Members]):
    @abstractmethod
    def summarise(self, members: np.ndarray) -> Matrix:
        """A vector for each member, that owes nothing to the edges."""

    def tree_inputs(self, view: View, rows: np.ndarray) -> np.ndarray:
        return dense(self.summarise(rows)[:, view.columns])

    def by_node(self, values: Any) -> Any:
        """Values in the shape of one member's input, as a row for each node."""
        return values.reshape(-1, values.shape[-1])
