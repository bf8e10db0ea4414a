"""The mathematics in dense float64, written without any of the package's code."""

import torch
import torch.nn.functional as F


def random_edges(count, edges, seed=0):
    """Directed and weighted, with repeats, self loops, a hub and an isolated node."""
    generator = torch.Generator().manual_seed(seed)
    ends = torch.randint(max(count - 1, 1), (2, edges), generator=generator)
    ends[1, : edges // 4] = 0
    return ends, torch.rand(edges, generator=generator) + 0.1


def matrix(ends, weight, count):
    return torch.zeros(count, count).double().index_put((ends[1], ends[0]), weight.double(), True)


def normalized(a, kind, self_loops=True):
    a = a + torch.diag((a.diagonal() == 0).double()) * self_loops
    degree = a.sum(1).clamp(min=1e-30)
    if kind == "symmetric":
        return a / (degree[:, None] * degree).sqrt()
    return a / degree[:, None] if kind == "mean" else a


def directions(a, kind="mean"):
    """The incoming and the outgoing edges, each normalised alone."""
    a = a - a.diagonal().diag()
    scales = {
        "sum": lambda part: 1,
        "mean": lambda part: part.sum(1, keepdim=True),
        "symmetric": lambda part: (part.sum(1, keepdim=True) * part.sum(0)).sqrt(),
    }
    return [(part / scales[kind](part)).nan_to_num() for part in (a, a.T)]


def network(parameters, a, x, layers, training=True, masks=None, hints=None):
    """The logits of a stack of layers, from a state dict. ``masks`` include dropout's gain."""
    for k in range(layers):
        if k and (bn := f"bns.{k - 1}") + ".weight" in parameters:
            mean, variance = parameters[f"{bn}.running_mean"], parameters[f"{bn}.running_var"]
            if training:
                mean, variance = x.mean(0), x.var(0, correction=0)
            x = (x - mean) / (variance + 1e-5).sqrt() * parameters[f"{bn}.weight"]
            x = x + parameters[f"{bn}.bias"]
        h = F.relu(x) if k else x
        h = h if masks is None else h * masks[k]
        incoming, outgoing = a if isinstance(a, list) else (a, None)
        x = incoming @ h @ parameters[f"convs.{k}.lin.weight"].T + parameters[f"convs.{k}.bias"]
        if outgoing is not None:
            x = x + outgoing @ h @ parameters[f"outgoing.{k}.lin.weight"].T
        if f"skips.{k}.weight" in parameters:
            x = x + h @ parameters[f"skips.{k}.weight"].T
        for j, part in enumerate([incoming, outgoing]):
            if not k and hints is not None and part is not None:
                x = x + part @ hints @ parameters[f"hints.{j}.lin.weight"].T
    return x


def label_features(targets, trained):
    centred = (targets - targets[trained].nanmean(0)).nan_to_num()
    return F.pad(centred, (0, 1), value=1) * trained[:, None]


def exact(tensor):
    return tensor.detach().double().requires_grad_()


def exact_state(module):
    return {name: exact(value) for name, value in module.state_dict().items()}


def assert_near(actual, expected, tolerance=2e-5, floor=1e-3):
    """Within a share of the largest expected value, or of ``floor`` where all are near 0."""
    assert actual.shape == expected.shape
    scale = max(expected.abs().max().item(), floor) if expected.numel() else 1
    torch.testing.assert_close(actual.double(), expected.double(), rtol=0, atol=tolerance * scale)
