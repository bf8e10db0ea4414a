"""Runs of entries that lie end to end."""

import numpy as np


def starts_of(sizes: np.ndarray) -> np.ndarray:
    return np.append(0, np.cumsum(sizes, dtype=np.int64))


def ranges(firsts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The numbers from each first onwards, end to end."""
    starts = starts_of(sizes)
    return (firsts - starts[:-1]).repeat(sizes) + np.arange(starts[-1])


def cut_rows(starts: np.ndarray, longest: int) -> tuple[np.ndarray, np.ndarray]:
    """Long rows in segments, so that a hub doesn't keep one of a GPU's threads busy alone.

    Returns the entry at which each segment starts, and the segment at which each row starts.
    Like ``starts``, both end with the total. An empty row has one empty segment.
    """
    counts = np.maximum(-(-np.diff(starts) // longest), 1)
    firsts = starts_of(counts)
    within = np.arange(firsts[-1]) - firsts[:-1].repeat(counts)
    return np.append(starts[:-1].repeat(counts) + longest * within, starts[-1]), firsts
