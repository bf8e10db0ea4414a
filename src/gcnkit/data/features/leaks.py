"""Finding a column that gives the label away, from the training rows alone."""

import numpy as np
import scipy.sparse as sp

from gcnkit.data.matrices import Matrix
from gcnkit.data.records.labels import Flags, Labels

SAMPLE = 5000
MOST_FLAGS = 20
FEW = 10  # A pattern in fewer rows than this may be chance.


def make_leak_checks(labels: Labels, train: np.ndarray) -> list["LeakCheck"]:
    # In random order, since a file may be sorted by its label.
    rows = np.random.default_rng(0).permutation(train)[:SAMPLE]
    if not isinstance(labels, Flags):
        return [LeakCheck(labels.strata(rows), rows)]
    columns = [flags for flags in labels.values[rows, :MOST_FLAGS].T if (flags >= 0).any()]
    return [LeakCheck(flags[flags >= 0], rows[flags >= 0]) for flags in columns]


class LeakCheck:
    def __init__(self, labels: np.ndarray, rows: np.ndarray) -> None:
        self._rows = rows
        _, self._labels, self._sizes = np.unique(labels, return_inverse=True, return_counts=True)
        entries = np.ones(len(self._rows)), (self._labels, np.arange(len(self._rows)))
        self._rows_by_class = sp.csr_array(entries)

    def by_value(self, values: np.ndarray) -> bool:
        """Whether rows of equal value, or else of neighbouring values, nearly always agree."""
        values = np.nan_to_num(values[self._rows], nan=np.inf)
        order = np.argsort(values, kind="stable")
        changes = np.diff(self._labels[order]) != 0
        tied = values[order][1:] == values[order][:-1]
        if 2 * tied.sum() > len(tied):
            found = changes[tied].sum()
            pairs = tied.sum()
        else:  # Even a copy changes where one class ends and the next begins.
            found = changes.sum() - (len(self._sizes) - 1)
            pairs = len(changes)
        by_chance = pairs * (1 - np.sum((self._sizes / len(values)) ** 2))
        return bool(by_chance >= max(FEW, 2 * len(self._sizes)) and found <= 0.1 * by_chance)

    def by_feature(self, block: Matrix) -> bool:
        """Whether one feature, such as a flag or a word, is set for one class and no other rows."""
        present = sp.csr_array(block[self._rows] > 0).astype(np.float64)
        both = (self._rows_by_class @ present).tocoo()
        either = self._sizes[both.row] + present.sum(axis=0)[both.col] - both.data
        others = len(self._rows) - self._sizes[both.row]
        # Measured against the smaller side, or a feature that every row has would match a majority.
        smaller_side = np.minimum(both.data, others)
        disagreements = either - both.data
        return bool(((smaller_side >= FEW) & (disagreements <= 0.02 * smaller_side)).any())
