"""One round of `compare.py` on generated graphs of other shapes, in seconds an epoch.

python benchmarks/compare_shapes.py
"""

from compare import measure, parse_arguments
from tables import print_table

SHAPES = {
    "small": "Small: 3,000 nodes, 6,000 edges",
    "dense": "Dense: 20,000 nodes, 2 million edges",
    "power-law": "Power law: 50,000 nodes, 500,000 edges",
}


def time_shape(shape: str) -> list[object]:
    everyone = measure(parse_arguments(["--shape", shape, "--no-check", "--epochs", "5"]))
    return [SHAPES[shape], *(one.epoch_seconds for one in everyone)]


if __name__ == "__main__":
    print_table(["", "gcnkit train", "gcnkit.nn.GCN", "PyG", "tuned DGL"], map(time_shape, SHAPES))
