"""An ST-GCN training step, beside the plain Conv2d-and-einsum form of the same network.

    python benchmarks/stgcn.py [--threads 2] [--networks default paper]

Both start from the same weights, and must give the same outputs and gradients. A step is the
forward pass, the backward pass and Adam. The two forms take turns, and the median is reported.
"""

import argparse
import statistics
import time

import torch
import torch.nn.functional as F
from tables import print_table
from torch import Tensor, nn

from gcnkit.nn import STGCN

CLASSES = 60
# The settings, the input's (N, C, T, V, M), and the steps in one turn.
NETWORKS = {
    "default": ({}, (16, 9, 32, 25, 1), 20),
    "paper": (STGCN.PAPER, (4, 3, 150, 25, 2), 2),
}


def conv_like(weight: Tensor, stride: int = 1, bias: Tensor | None = None) -> nn.Conv2d:
    taps, inputs, outputs = weight.shape
    conv = nn.Conv2d(inputs, outputs, (taps, 1), (stride, 1), (taps // 2, 0), bias=bias is not None)
    conv.weight.data.copy_(weight.permute(2, 1, 0)[..., None])
    if bias is not None:
        conv.bias.data.copy_(bias)
    return conv


class PlainBlock(nn.Module):
    def __init__(self, block: nn.Module, parts: Tensor) -> None:
        super().__init__()
        space, width = block.space, block.space.weight.shape[2]
        self.register_buffer("parts", parts)
        self.log_importance = nn.Parameter(torch.zeros_like(parts))
        self.space = conv_like(
            space.weight.transpose(0, 1).flatten(1)[None], 1, space.bias.flatten()
        )
        self.time = nn.Sequential(
            nn.BatchNorm2d(width),
            nn.ReLU(inplace=True),
            conv_like(block.time.weight, block.time.stride),
            nn.BatchNorm2d(width),
        )
        self.skip = nn.Identity() if block.residual else None
        if block.skip is not None:
            conv = conv_like(block.skip.weight, block.skip.stride)
            self.skip = nn.Sequential(conv, nn.BatchNorm2d(width))

    def forward(self, x: Tensor) -> Tensor:
        z = self.space(x).unflatten(1, (len(self.parts), -1))
        z = torch.einsum("nkctv,kwv->nctw", z, self.parts * self.log_importance.exp())
        z = self.time(z.contiguous())
        return (z if self.skip is None else z + self.skip(x)).relu_()


class Plain(nn.Module):
    """The same network as a new `STGCN`, with its weights."""

    def __init__(self, model: STGCN) -> None:
        super().__init__()
        parts = model.graph.partition(model.strategy, model.center)
        dense = torch.stack([part.to_dense() for part in parts])
        self.input_bn = nn.BatchNorm1d(model.input_bn.num_features)
        self.blocks = nn.Sequential(*(PlainBlock(block, dense) for block in model.blocks))
        self.classifier = nn.Linear(model.classifier.in_features, CLASSES)
        self.classifier.load_state_dict(model.classifier.state_dict())

    def forward(self, x: Tensor) -> Tensor:
        clips, channels, frames, joints, people = x.shape
        x = self.input_bn(x.permute(0, 4, 3, 1, 2).reshape(clips * people, -1, frames))
        x = x.view(-1, joints, channels, frames).permute(0, 2, 3, 1).contiguous()
        return self.classifier(self.blocks(x).mean(dim=(2, 3)).view(clips, people, -1).mean(dim=1))


def differences(models: list[nn.Module], x: Tensor, y: Tensor) -> list[float]:
    """Of the outputs in training and in evaluation, and of the first layer's gradient."""
    found = []
    for model in models:
        out = model.train()(x)
        (grad,) = torch.autograd.grad(F.cross_entropy(out, y), model.input_bn.weight)
        with torch.no_grad():
            found.append((out.detach(), model.eval()(x), grad))
    return [float((a - b).norm() / b.norm()) for a, b in zip(*found, strict=True)]


def step_times(
    models: list[nn.Module], x: Tensor, y: Tensor, steps: int, turns: int
) -> list[float]:
    optimizers = [torch.optim.Adam(model.train().parameters(), fused=True) for model in models]
    times: list[list[float]] = [[] for _ in models]
    for _ in range(turns):
        for model, optimizer, seconds in zip(models, optimizers, times, strict=True):
            for step in range(1 + steps):
                start = time.perf_counter()
                optimizer.zero_grad()
                F.cross_entropy(model(x), y).backward()
                optimizer.step()
                if step:  # The first of a turn finds the other form's data in the caches.
                    seconds.append(time.perf_counter() - start)
    return [statistics.median(seconds) for seconds in times]


def time_network(name: str, turns: int) -> list[object]:
    settings, shape, steps = NETWORKS[name]
    torch.manual_seed(0)
    x, y = torch.randn(shape), torch.randint(CLASSES, shape[:1])
    model = STGCN(shape[1], CLASSES, "ntu", **settings)
    models = [model, Plain(model)]
    training, evaluation, gradient = differences(models, x, y)
    # Rounding tips a few inputs of ReLU over zero, which moves gradients more than outputs.
    if not (training < 1e-4 and evaluation < 1e-4 and gradient < 2e-2):
        raise SystemExit(f"The two forms differ: {training=}, {evaluation=}, {gradient=}.")
    own, plain = step_times(models, x, y, steps, turns)
    gap = f"{max(training, evaluation):.0e}"
    return [f"{name}, {shape}", 1e3 * plain, 1e3 * own, plain / own, gap]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--networks", nargs="+", choices=NETWORKS, default=list(NETWORKS))
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--turns", type=int, default=3)
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    header = "Network, and input", "Plain, ms", "gcnkit", "Times as fast", "Gap in the outputs"
    print_table(header, (time_network(name, options.turns) for name in options.networks))


if __name__ == "__main__":
    main()
