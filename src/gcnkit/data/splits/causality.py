"""The rule of time: no example depends on a later one.

Messages run only from the past (`graph.causal`), and a model is trained on a copy of the data that
ends with the validation rows. So later rows can't reach it by any route: degrees, vocabularies,
BatchNorm's statistics or the sizes that `auto` goes by.
"""

from dataclasses import replace

import numpy as np

from gcnkit.data.cells.table import Table
from gcnkit.data.records.edges import Edges
from gcnkit.data.records.examples import Examples
from gcnkit.data.records.labels import Classes, Labels
from gcnkit.data.records.times import Times
from gcnkit.data.schema.snapshots import are_snapshots
from gcnkit.data.schema.time_columns import possible_times
from gcnkit.data.splits.parts import NO_PART, TEST, TRAIN, VALID

STRAYS = 0.01  # The share of a part's rows that may be out of order, as mistyped dates are.


def find_times(
    table: Table, id_column: str, split: np.ndarray | None, edges: Edges
) -> Times | None:
    """The column that orders the parts of the split, or in which the same things recur."""
    candidates = list(possible_times(table))
    ordering = (times for times in candidates if split is not None and _orders(times, split))
    recurring = (times for times in candidates if are_snapshots(table, id_column, times, edges))
    return next(ordering, None) or next(recurring, None)


def fitted_mask(labels: Labels, split: np.ndarray) -> np.ndarray:
    """The examples that a model is trained on or chosen by."""
    return labels.known & ((split == TRAIN) | (split == VALID))


def with_past_classes_first(examples: Examples, split: np.ndarray) -> Examples:
    """A class that only later rows have gets no output, and its rows count as mistakes."""
    labels = examples.label
    if not isinstance(labels, Classes) or examples.time is None:
        return examples
    seen_codes = labels.codes[fitted_mask(labels, split)]
    is_seen = np.bincount(seen_codes, minlength=len(labels.classes)) > 0
    if is_seen.all():
        return examples
    order = np.argsort(~is_seen, kind="stable")
    codes = np.append(np.argsort(order), -1)[labels.codes]
    classes: list = [labels.classes[k] for k in order]
    return replace(examples, label=Classes(codes, classes, int(is_seen.sum())))


def examples_up_to(examples: Examples, past: np.ndarray) -> Examples:
    """Those of ``past``, as training sees them."""
    earlier = examples.take(past)
    split, labels = earlier.split, earlier.label
    assert split is not None
    if np.count_nonzero(split == TEST) < np.count_nonzero(examples.split == TEST):
        split[split == TEST] = NO_PART  # An epoch's score on some of them would mislead.
    if isinstance(labels, Classes):
        labels = labels.only_learned()
    return replace(earlier, label=labels, split=split, group=None)


def _orders(times: Times, split: np.ndarray) -> bool:
    """Whether the last part of the split is later than the training rows."""
    held = TEST if (split == TEST).any() else VALID
    parts = [times.values[split == part] for part in (TRAIN, held)]
    earlier, later = (part[~np.isnan(part)] for part in parts)
    if len(earlier) <= len(parts[0]) / 2 or len(later) <= len(parts[1]) / 2:
        return False
    last = np.quantile(earlier, 1 - STRAYS, method="higher")
    first = np.quantile(later, STRAYS, method="lower")
    return bool(last <= first and np.median(earlier) < np.median(later))
