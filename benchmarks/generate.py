"""Generate a graph for the benchmark: like ogbn-arxiv, or like a given graph file.

    python benchmarks/generate.py out.npz [--like graph.npz] [--scale 0.1]

The copy has the original's numbers of nodes, edges, features and classes, its spread of degrees,
its split sizes and its share of edges within a class. It has none of the original's data.
"""

import argparse
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

PARTS = "train", "valid", "test"
COMMUNITY = 500  # Nodes in each of the groups that most edges stay within.
SIGNAL = 0.12  # The size of a class's centre, beside noise of size 1.


@dataclass(frozen=True)
class Shape:
    degrees: np.ndarray
    edges: int
    features: int
    class_shares: np.ndarray
    within_class: float
    part_shares: tuple[float, ...]


def arxiv_shape() -> Shape:
    degrees = np.random.default_rng(0).lognormal(0, 1.3, 169_343)
    return Shape(degrees, 1_166_243, 128, 1 / np.arange(2, 42), 0.655, (0.537, 0.176, 0.287))


def other_shape(name: str) -> Shape:
    rng = np.random.default_rng(0)
    degrees, edges = {
        "small": (rng.lognormal(0, 0.7, 3000), 6000),
        "dense": (rng.lognormal(0, 0.5, 20_000), 2_000_000),
        "power-law": (rng.pareto(1.1, 50_000) + 1, 500_000),
    }[name]
    return replace(arxiv_shape(), degrees=degrees, edges=edges)


def shape_of(path: Path) -> Shape:
    with np.load(path) as data:
        edges, y = data["edges"], data["y"]
        return Shape(
            degrees=np.bincount(edges.ravel(), minlength=len(y)),
            edges=edges.shape[1],
            features=data["x"].shape[1],
            class_shares=np.bincount(y),
            within_class=float(np.mean(y[edges[0]] == y[edges[1]])),
            part_shares=tuple(len(data[part]) / len(y) for part in PARTS),
        )


def generate(shape: Shape, scale: float = 1.0) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(0)
    count, edges = round(scale * len(shape.degrees)), round(scale * shape.edges)
    shares = shape.class_shares / shape.class_shares.sum()
    y = np.sort(rng.choice(len(shares), count, p=shares))

    # Each node owns a stretch of a line as long as its degree, and an edge's ends are points on it.
    line = np.append(0, np.cumsum(rng.choice(shape.degrees, count) + 1e-9))
    source = np.searchsorted(line, rng.uniform(0, line[-1], edges), side="right") - 1
    first, end = np.searchsorted(y, y[source]), np.searchsorted(y, y[source], side="right")
    low = first + (source - first) // COMMUNITY * COMMUNITY
    high = np.minimum(low + COMMUNITY, end)
    by_chance = np.sum(shares**2)
    local = rng.random(edges) < (shape.within_class - by_chance) / (1 - by_chance)
    points = rng.uniform(np.where(local, line[low], 0), np.where(local, line[high], line[-1]))
    target = np.searchsorted(line, points, side="right") - 1

    order = rng.permutation(count)  # Real files don't list communities together.
    pairs = np.argsort(order)[np.stack([source, target])[:, source != target]]
    x = rng.standard_normal((count, shape.features), np.float32)
    x += SIGNAL * rng.standard_normal((len(shares), shape.features), np.float32)[y[order]]
    cuts = (np.cumsum(shape.part_shares) * count).round().astype(int)
    parts = np.split(np.arange(count), cuts)
    labels = np.unique(y, return_inverse=True)[1][order]
    return {"edges": pairs, "x": x, "y": labels, **dict(zip(PARTS, parts, strict=False))}


def main() -> None:
    parser = argparse.ArgumentParser(description="Generate a graph for the benchmark.")
    parser.add_argument("out", type=Path)
    parser.add_argument("--like", type=Path, help="the graph to resemble; otherwise ogbn-arxiv")
    parser.add_argument("--scale", type=float, default=1.0, help="its size, as a multiple")
    parser.add_argument(
        "--shape", choices=("arxiv", "small", "dense", "power-law"), default="arxiv"
    )
    args = parser.parse_args()
    shape = arxiv_shape() if args.shape == "arxiv" else other_shape(args.shape)
    np.savez(args.out, **generate(shape_of(args.like) if args.like else shape, args.scale))


if __name__ == "__main__":
    main()
