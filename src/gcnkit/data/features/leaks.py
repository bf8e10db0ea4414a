"""Finding a column that gives the label away, from the training rows alone."""

import numpy as np
import scipy.sparse as sp

from gcnkit.data.matrices import Matrix
from gcnkit.data.records.labels import Flags, Labels

SAMPLE, MOST_FLAGS = 5000, 20
FEW = 10  # A pattern in fewer rows than this may be chance.


def leak_checks(labels: Labels, train: np.ndarray) -> list["LeakCheck"]:
    # In random order, since a file may be sorted by its label.
    rows = np.random.default_rng(0).permutation(train)[:SAMPLE]
    if not isinstance(labels, Flags):
        return [LeakCheck(labels.strata(rows), rows)]
    columns = [flags for flags in labels.values[rows, :MOST_FLAGS].T if (flags >= 0).any()]
    return [LeakCheck(flags[flags >= 0], rows[flags >= 0]) for flags in columns]


class LeakCheck:
    def __init__(self, labels: np.ndarray, rows: np.ndarray) -> None:
        self.rows = rows
        _, self.labels, self.sizes = np.unique(labels, return_inverse=True, return_counts=True)
        entries = np.ones(len(self.rows)), (self.labels, np.arange(len(self.rows)))
        self.members = sp.csr_array(entries)

    def by_value(self, values: np.ndarray) -> bool:
        """Whether rows of equal value, or else of neighbouring values, nearly always agree."""
        values = np.nan_to_num(values[self.rows], nan=np.inf)
        order = np.argsort(values, kind="stable")
        changes, tied = np.diff(self.labels[order]) != 0, values[order][1:] == values[order][:-1]
        if 2 * tied.sum() > len(tied):
            found, pairs = changes[tied].sum(), tied.sum()
        else:  # Even a copy changes where one class ends and the next begins.
            found, pairs = changes.sum() - (len(self.sizes) - 1), len(changes)
        by_chance = pairs * (1 - np.sum((self.sizes / len(values)) ** 2))
        return bool(by_chance >= max(FEW, 2 * len(self.sizes)) and found <= 0.1 * by_chance)

    def by_feature(self, block: Matrix) -> bool:
        """Whether one feature, such as a flag or a word, is set for one class and no other rows."""
        present = sp.csr_array(block[self.rows] > 0).astype(np.float64)
        both = (self.members @ present).tocoo()
        either = self.sizes[both.row] + present.sum(axis=0)[both.col] - both.data
        others = len(self.rows) - self.sizes[both.row]
        enough = np.minimum(both.data, others) >= FEW
        # Measured against the smaller side, or a feature that every row has would match a majority.
        return bool((enough & (either - both.data <= 0.02 * np.minimum(both.data, others))).any())
