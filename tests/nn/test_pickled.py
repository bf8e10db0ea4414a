"""Layers that a release pickled whole still load, so their modules and attributes must stay.

The files under ``pickled`` are never made again. For a new one, run this file as a program.
"""

import sys
from pathlib import Path

import pytest
import torch

from gcnkit import Adjacency, nn

PICKLED = Path(__file__).with_name("pickled")


@pytest.mark.parametrize("path", sorted(PICKLED.glob("*.pt")), ids=lambda path: path.stem)
def test_a_pickled_layer_computes_what_it_did(path):
    for layer, arguments, output in torch.load(path, weights_only=False):
        torch.testing.assert_close(layer(*arguments), output)


if __name__ == "__main__":
    ends = torch.tensor([[0, 1, 2], [1, 2, 3]])
    graph, x = Adjacency.from_edges(*ends), torch.randn(4, 3)
    cases = [
        (nn.GCNConv(3, 2), (x, ends)),
        (nn.GCN(3, 4, 2, 2, 0.5), (x, graph)),
        (nn.GraphConv(3, 2), (x[None], graph.normalized())),
        (nn.STGCN(3, 2, graph, center=1, widths=[2]), (torch.randn(1, 3, 4, 4),)),
    ]
    with torch.no_grad():
        results = [(layer, arguments, layer.eval()(*arguments)) for layer, arguments in cases]
    torch.save(results, sys.argv[1])
