"""Cutting long rows into segments, so that a hub doesn't keep one of a GPU's threads busy alone."""

import numpy as np


def cut_rows(starts: np.ndarray, longest: int) -> tuple[np.ndarray, np.ndarray]:
    """The entry at which each segment starts, and the segment at which each row starts.

    Like ``starts``, both end with the total. An empty row has one empty segment.
    """
    counts = np.maximum(-(-np.diff(starts) // longest), 1)
    firsts = np.append(0, np.cumsum(counts))
    within = np.arange(firsts[-1]) - firsts[:-1].repeat(counts)
    return np.append(starts[:-1].repeat(counts) + longest * within, starts[-1]), firsts
