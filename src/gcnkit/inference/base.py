"""What predicting needs to know of a kind of data set."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
import torch
from torch import nn

from gcnkit.data.datasets import Dataset
from gcnkit.inference.predictor import Predictor
from gcnkit.nn.models.architecture import Architecture
from gcnkit.objectives import Objective

Kind = TypeVar("Kind", bound=Dataset, covariant=True)


@dataclass(frozen=True, eq=False)
class Inference(ABC, Generic[Kind]):
    """``dataset`` is encoded. It may hold new rows, of which ``objective`` knows nothing."""

    dataset: Kind
    objective: Objective
    device: torch.device

    @abstractmethod
    def build_network(self, architecture: Architecture) -> nn.Module:
        """With fresh weights, from PyTorch's generator."""

    @abstractmethod
    def logits(self, predictor: Predictor, rows: np.ndarray) -> np.ndarray:
        """Of these examples, before calibration."""

    @abstractmethod
    def embeddings(self, predictor: Predictor, entities: np.ndarray) -> np.ndarray:
        """Of the things that have ids."""
