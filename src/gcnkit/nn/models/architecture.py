"""The part of a recipe that decides what a network computes. Predicting needs no other part."""

from dataclasses import dataclass

from torch import nn

from gcnkit.errors import InputError, check_number, quote
from gcnkit.graph.normalization import NORMALIZATIONS, Normalization
from gcnkit.nn.conv.registry import find_convolution
from gcnkit.nn.models.network import Network

MAX_LAYERS = 1024
MAX_HIDDEN = 65_536
DEFAULT_LAYER = "gcn"


@dataclass(frozen=True)
class Architecture:
    layers: int
    hidden: int
    layer: str = DEFAULT_LAYER  # The name of the convolution.
    dropout: float = 0.5
    drop_input: bool = False
    batch_norm: bool = False
    skip: bool = False
    label_features: bool = False  # Feed the training labels in, beside the features.
    unit_rows: bool = False  # Divide each row of features by its sum of absolute values.
    edges: bool = True  # Without them, each node is scored from its own features.
    edge_features: bool = False  # The edges' columns are inputs too.
    directed: bool = False  # Weights for incoming edges, outgoing edges and the node itself.
    normalization: Normalization = "symmetric"
    self_loops: bool = True
    weight_unit: float = 1.0  # The edge weight that counts as much as a self loop.
    frames: int | None = None  # What each clip is resampled to. Only ST-GCN has it.

    def __post_init__(self) -> None:
        check_number("layers", self.layers, 1, MAX_LAYERS)
        check_number("hidden", self.hidden, 1, MAX_HIDDEN)
        check_number("dropout", self.dropout, 0.0, 0.99)
        find_convolution(self.layer)
        if self.normalization not in NORMALIZATIONS:
            raise InputError(
                f"--normalization is {quote(self.normalization)}. Use symmetric, mean or sum."
            )

    def build_network(self, features: int, outputs: int) -> Network:
        network = Network(
            widths=[features, *[self.hidden] * (self.layers - 1), outputs],
            dropout=self.dropout,
            input_dropout=self.dropout if self.drop_input else 0.0,
            batch_norm=self.batch_norm,
            skip=self.skip,
            directed=self.directed,
            label_width=outputs + 1 if self.label_features else 0,
            convolution=find_convolution(self.layer),
        )
        forms = [network.layer(index).convs[0].linear_form() for index in range(self.layers)]
        if self.layers == 1 and not self.edges and forms[0]:
            nn.init.zeros_(forms[0].weight)  # Random weights would only be noise to unlearn.
        # BatchNorm cancels the bias before it. Adam would magnify the rounding in its gradient.
        for form in forms[: len(network.bns)]:
            if form and form.bias is not None:
                form.bias.requires_grad_(False)
        return network
