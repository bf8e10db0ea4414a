"""Choosing the rows to hold out: one split, or one for each fold."""

import logging
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np
import pyarrow.compute as pc

from gcnkit.data.cells.ids import as_keys
from gcnkit.data.cells.table import Table
from gcnkit.data.records.examples import Examples, Groups
from gcnkit.data.records.labels import Classes, Flags, Labels
from gcnkit.data.schema.time_columns import read_times
from gcnkit.data.splits.parts import NO_PART, PARTS, TEST, TRAIN, VALID
from gcnkit.errors import InputError, check_number, quote, quote_all, warn

log = logging.getLogger(__name__)

SHARES, LINK_SHARES = {VALID: 0.2, TEST: 0.2}, {VALID: 0.05, TEST: 0.1}
MAX_FOLDS = 1000


def read_groups(table: Table, column: str) -> Groups:
    if times := read_times(table, column):
        return Groups(column, times.values, ordered=True)
    keys = as_keys(table[column])
    places = pc.index_in(keys, pc.drop_null(keys.unique()).sort())
    return Groups(column, np.asarray(places, float), ordered=False)


@dataclass(frozen=True, eq=False)
class Holdout:
    """Splits labelled ``examples``."""

    examples: Examples
    seed: int
    place: str
    shares: dict[int, float] = field(default_factory=SHARES.copy)
    unit: str = "node"
    horizon: float = 0.0  # How long after its time an example's label is known.

    @property
    def labels(self) -> Labels:
        assert self.examples.label is not None
        return self.examples.label

    @property
    def groups(self) -> Groups | None:
        return self.examples.group

    def split(self) -> np.ndarray:
        """The examples' own, with a validation part if it has none; or else one by ``shares``."""
        given = self.examples.split
        if given is None:
            shares = 1 - sum(self.shares.values()), *self.shares.values()
            ratio = "/".join(f"{100 * share:.0f}" for share in shares)
            log.info(self._method(ratio if self.groups is None else f"roughly {ratio}"))
            split = self.carve_out(self._pool(), [VALID, TEST])
        elif not (given == TRAIN).any():
            raise InputError(
                f'{self.place}: the split has no "train" rows.\nMark the rows to train on.'
            )
        elif not (self.labels.known & (given == VALID)).any():
            share = f"{self.shares[VALID]:.0%}"
            log.info(
                f"The split has no validation part, so {share} of training is held out for it."
            )
            split = self._for_rows(given == TRAIN).carve_out(given, [VALID])
        else:
            split = given.copy()
        return self._check_parts(split)

    def folds(self, count: int) -> tuple[list[np.ndarray], np.ndarray]:
        """A split of all labelled rows for each fold, and one that has no test part."""
        check_number("folds", count, 2, MAX_FOLDS)
        log.info(self._method(f"into {count} folds"))
        pool = self._pool()
        rng = np.random.default_rng(self.seed)
        rows = np.flatnonzero(pool == TRAIN)
        ordered = self.groups and self.groups.ordered
        if self.groups:
            # In time, a fold trains on all before it, so the first needs two more blocks.
            shares = np.ones(count + 2 if ordered else count)
            blocks = self._blocks(rows, shares, rng) - (len(shares) - count)
        elif len(rows) < count:
            raise InputError(f"{self.place} has {len(rows):,} labels.\nUse fewer --folds.")
        else:
            rows = np.concatenate(self._strata(rows, rng))
            blocks = np.arange(len(rows)) % count
        splits = []
        for fold in range(count):
            split = pool.copy()
            split[rows[blocks == fold]] = TEST
            if ordered:
                split[rows[blocks > fold]] = NO_PART
            splits.append(self._check_parts(self.carve_out(split, [VALID])))
        return splits, self._check_parts(self.carve_out(pool, [VALID]))

    def _method(self, how: str) -> str:
        if self.groups is None:
            return (
                f"The labelled {self.unit}s are split {how} at random, keeping the labels' balance."
            )
        rule = "the latest are tested" if self.groups.ordered else "equal values stay together"
        return f"The labelled {self.unit}s are split {how} by {quote(self.groups.column)}: {rule}."

    def _for_rows(self, rows: np.ndarray) -> "Holdout":
        """Without the groups, if these rows are all in one and so can't be split by them."""
        if self.groups and len(np.unique(self.groups.keys[rows & self.labels.known])) < 2:
            return replace(self, examples=replace(self.examples, group=None))
        return self

    def _pool(self) -> np.ndarray:
        usable = self.labels.known
        if self.groups and (blank := usable & np.isnan(self.groups.keys)).any():
            warn(
                f"{self.place}: {quote(self.groups.column)} is blank in {blank.sum():,} labelled "
                "rows, which are so in no part of the split."
            )
            usable = usable & ~blank
        return np.where(usable, TRAIN, NO_PART).astype(np.int8)

    def carve_out(self, split: np.ndarray, parts: list[int]) -> np.ndarray:
        """Move a share of the training rows to each of ``parts``, leaving some of each kind."""
        split = split.copy()
        rng = np.random.default_rng(self.seed)
        rows = np.flatnonzero((split == TRAIN) & self.labels.known)
        held = [self.shares[part] for part in parts]
        if self.groups:
            shares = np.array([1 - sum(held), *held])
            split[rows] = np.array([TRAIN, *parts])[self._blocks(rows, shares, rng)]
            return self._purge(split)
        for members in self._strata(rows, rng):
            ends = 1 + np.cumsum([0, *(max(round(share * len(members)), 1) for share in held)])
            for part, (start, end) in zip(parts, pairwise(ends), strict=True):
                split[members[start:end]] = part
        return split

    def _purge(self, split: np.ndarray) -> np.ndarray:
        """Without the examples whose labels reach into the time of a later part."""
        if not self.horizon or self.examples.time is None:
            return split
        times = self.examples.time.values
        for part, later in (TRAIN, VALID), (VALID, TEST):
            start = times[split == later].min(initial=np.inf)
            if start <= times[split == part].max(initial=-np.inf):
                continue  # These two are not in order of time.
            split[(split == part) & (times + self.horizon > start)] = NO_PART
            if not (split == part).any():
                raise InputError(
                    f"{self.place}: the examples span too little time for this --horizon, as every "
                    f"label of the {PARTS[part]} part reaches into the next.\n"
                    "Give earlier examples, or a shorter horizon."
                )
        return split

    def _strata(self, rows: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
        rows = rng.permutation(rows)
        strata = self.labels.strata(rows)
        order = np.argsort(strata, kind="stable")
        return np.split(rows[order], np.flatnonzero(np.diff(strata[order])) + 1)

    def _blocks(self, rows: np.ndarray, shares: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Each row's block. Blocks hold whole groups, at least one, and about their shares."""
        assert self.groups is not None
        _, group, sizes = np.unique(self.groups.keys[rows], return_inverse=True, return_counts=True)
        if len(sizes) < len(shares):
            raise InputError(
                f"{self.place}: {quote(self.groups.column)} has too few different values in the "
                "labelled rows to fill each part.\nName another --split-by, or use fewer --folds."
            )
        order = np.arange(len(sizes)) if self.groups.ordered else rng.permutation(len(sizes))
        ends = np.cumsum(sizes[order])
        cuts = [0]
        for k in range(1, len(shares)):
            goal = ends[-1] - shares[k:].sum() / shares.sum() * ends[-1]
            nearest = int(np.abs(ends - goal).argmin()) + 1
            cuts.append(min(max(nearest, cuts[-1] + 1), len(sizes) - len(shares) + k))
        return np.searchsorted(cuts, np.argsort(order)[group], side="right") - 1

    def _check_parts(self, split: np.ndarray) -> np.ndarray:
        labels, place = self.labels, self.place
        train = labels.take(np.flatnonzero(labels.known & (split == TRAIN)))
        if not len(train.known):
            raise InputError(f"{place}: the training rows have no labels.\nLabel some of them.")
        if isinstance(train, Classes):
            if not np.ptp(train.codes):
                raise InputError(
                    f"{place}: the training rows have only the class "
                    f"{quote(train.classes[train.codes[0]])}.\n"
                    f"Label training {self.unit}s of at least two classes."
                )
        elif not _find_varying(train.values, isinstance(train, Flags)).any():
            raise InputError(
                f"{place}: {quote_all(train.names)} is the same in all training rows.\n"
                "Name another column with --label."
            )
        if not (labels.known & (split == VALID)).any():
            raise InputError(
                f"{place}: there are too few labels to hold any out for validation.\n"
                f"Label more {self.unit}s, or give a split with --split."
            )
        for doubt, found in _doubts(labels, train).items():
            if found.any():
                warn(f"{place}: {doubt}: {quote_all(np.array(labels.names)[found].tolist())}.")
        return split


def _find_varying(values: np.ndarray, flags: bool) -> np.ndarray:
    return (values == 0).any(axis=0) & (values == 1).any(axis=0) if flags else values != values[0]


def _doubts(labels: Labels, train: Labels) -> dict[str, np.ndarray]:
    """Masks of the classes or flags that can't be learned."""
    if isinstance(train, Flags):
        return {"a label is the same in all training rows": ~_find_varying(train.values, True)}
    if not (isinstance(labels, Classes) and isinstance(train, Classes)):
        return {}
    members, trained = (
        np.bincount(some.codes[some.known], minlength=len(some.classes)) for some in (labels, train)
    )
    return {
        "a class has one member only, too few to learn and test": members == 1,
        "a class has no training row, so it can't be learned": (trained == 0) & (members > 1),
    }
