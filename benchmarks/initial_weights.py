"""Write the weights that `gcnkit train GRAPH --preset arxiv --seed 0` starts from.

python benchmarks/initial_weights.py GRAPH OUT
"""

import sys

import numpy as np

from gcnkit.training.recipes import ARXIV, build_network

if __name__ == "__main__":
    with np.load(sys.argv[1]) as data:
        network = build_network(ARXIV, data["x"].shape[1], len(np.unique(data["y"])), seed=0)
    weights = [conv.lin.weight.detach().numpy() for conv in network.convs]
    np.savez(sys.argv[2], **{str(index): weight for index, weight in enumerate(weights)})
