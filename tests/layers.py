"""Layers of either library, and awkward graphs to compare them on."""

import copy

import torch
from torch import nn

KINDS = "GCNConv", "SAGEConv", "GATConv", "GATv2Conv", "GINConv", "GINEConv"


def make_layer(library, kind, inputs=6, outputs=4, **options):
    """GINE takes three edge features, unless ``edge_dim`` says otherwise."""
    if kind.startswith("GIN"):
        net = nn.Sequential(nn.Linear(inputs, 9), nn.Tanh(), nn.Linear(9, outputs))
        options = {"edge_dim": 3} | options if kind == "GINEConv" else options
        return getattr(library, kind)(net, **options)
    return getattr(library, kind)(inputs, outputs, **options)


def make_arguments(kind, nodes=12, edges=40, width=6):
    x, edge_index = torch.randn(nodes, width), torch.randint(nodes, (2, edges))
    edge_index[:, :3] = torch.tensor([[0, 1, 1], [0, 2, 2]])  # A loop, and a repeat.
    return (x, edge_index, torch.randn(edges, 3)) if kind == "GINEConv" else (x, edge_index)


def make_edges(form, senders, receivers):
    """With repeats, loops and isolated nodes."""
    count = {"none": 0, "few": 5, "many": 4 * senders, "hub": 300}[form]
    edges = torch.stack([torch.randint(senders, (count,)), torch.randint(receivers, (count,))])
    if form == "hub":
        edges[1, :140] = edges[0, 150:] = 0
    return edges


def to_double(value):
    if isinstance(value, nn.Module):
        return copy.deepcopy(value).double()
    if isinstance(value, tuple):
        return tuple(map(to_double, value))
    if isinstance(value, torch.Tensor) and value.is_floating_point():
        return value.detach().double().requires_grad_(value.requires_grad)
    return value


def list_tensors(value):
    if isinstance(value, tuple | list):
        return [tensor for each in value for tensor in list_tensors(each)]
    return [value] if isinstance(value, torch.Tensor) else []


def run_and_differentiate(model, arguments, **keywords):
    """The outputs, and then the gradients of the inputs and of the parameters, in float64."""
    outputs = list_tensors(model(*arguments, **keywords))
    loss = sum((out * torch.arange(out.numel()).view_as(out).sin()).sum() for out in outputs)
    leaves = [
        each for each in (*list_tensors(arguments), *model.parameters()) if each.requires_grad
    ]
    gradients = torch.autograd.grad(loss, leaves, allow_unused=True, materialize_grads=True)
    return [each.double() for each in (*outputs, *gradients)]


def assert_alike(found, wanted, tolerance):
    assert len(found) == len(wanted)
    for one, other in zip(found, wanted, strict=True):
        size = max(other.abs().max().item(), 1) if other.numel() else 1
        torch.testing.assert_close(one, other, atol=tolerance * size, rtol=0)
