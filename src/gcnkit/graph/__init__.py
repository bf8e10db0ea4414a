"""The graph type, and everything that is computed from a graph alone."""

from gcnkit.graph.adjacency import Adjacency

__all__ = ["Adjacency"]
