"""Running a trained network: an `Inference` for each kind of data set."""

import torch

from gcnkit.data.datasets import Dataset
from gcnkit.inference.base import Inference
from gcnkit.inference.kinds.clips import ClipInference
from gcnkit.inference.kinds.database import DatabaseInference
from gcnkit.inference.kinds.graphs import GraphInference
from gcnkit.inference.kinds.links import LinkInference
from gcnkit.inference.kinds.nodes import NodeInference
from gcnkit.inference.kinds.signals import SignalInference
from gcnkit.objectives import Objective

_KINDS: dict[str, type[Inference]] = {
    "node": NodeInference,
    "pair": LinkInference,
    "graph": GraphInference,
    "signal": SignalInference,
    "clip": ClipInference,
    "example": DatabaseInference,
}


def inference_for(dataset: Dataset, objective: Objective, device: torch.device) -> Inference:
    return _KINDS[dataset.unit](dataset, objective, device)
