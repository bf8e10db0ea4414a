"""When each row was."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from gcnkit.data.cells.conventions import DateOrder


@dataclass(frozen=True, eq=False)
class Times:
    """Days since 1970 (in a database, microseconds), or plain numbers. A blank is NaN."""

    column: str
    values: np.ndarray
    are_dates: bool
    date_order: DateOrder | None = None
    decimal: str | None = None

    @property
    def order(self) -> np.ndarray:
        """The values, in which a row without a time is the earliest: any row may hear it."""
        return np.where(np.isnan(self.values), -np.inf, self.values)

    def take(self, rows: np.ndarray) -> Times:
        return replace(self, values=self.values[rows])
