"""Write the weights that `gcnkit train GRAPH --preset arxiv --seed 0` starts from.

python benchmarks/initial_weights.py GRAPH OUT
"""

import sys

import numpy as np

from gcnkit.runtime.seeding import seed_weights
from gcnkit.training.recipe import ARXIV

if __name__ == "__main__":
    with np.load(sys.argv[1]) as data, seed_weights(0):
        network = ARXIV.architecture.build_network(data["x"].shape[1], len(np.unique(data["y"])))
    weights = [conv.lin.weight.detach().numpy() for conv in network.convs]
    np.savez(sys.argv[2], **{str(index): weight for index, weight in enumerate(weights)})
