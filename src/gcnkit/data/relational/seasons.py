"""The rhythm of the examples: how far apart they are, and with what period their labels recur."""

import numpy as np

from gcnkit.data.database.records import DAY
from gcnkit.data.features import quantities

CYCLES = tuple(days * DAY for days in quantities.CYCLES.values())
STEPS_IN_SPAN = 50  # Where nothing else says how long a window should be.
LEAST_LAG, MOST_STEPS = 7, 100_000
CLEAR = 0.3  # The autocorrelation that a period must reach, and by which it must beat a trough.


def find_step(entities: np.ndarray, moments: np.ndarray, span: float) -> float:
    """The usual time between two examples of one entity. ``span`` is that of all the events."""
    order = np.lexsort((moments, entities))
    gaps = np.diff(moments[order])[np.diff(entities[order]) == 0]
    gaps = gaps[gaps > 0]
    return float(np.median(gaps)) if len(gaps) else span / STEPS_IN_SPAN or 1.0


def find_cycles(moments: np.ndarray) -> list[float]:
    """Those of the calendar that the moments have been through twice, at different phases."""
    return [
        period
        for period in CYCLES
        if np.ptp(moments) >= 2 * period and np.ptp(moments % period) > period / 10
    ]


def find_season(moments: np.ndarray, values: np.ndarray, step: float) -> float | None:
    """The lag at which the mean of ``values`` is most like itself again, if it clearly is."""
    ticks = np.round((moments - moments.min()) / step).astype(np.int64)
    if not 2 * LEAST_LAG < ticks.max() < MOST_STEPS:
        return None
    counts = np.bincount(ticks)
    means = np.bincount(ticks, values) / counts.clip(1)
    series = np.where(counts > 0, means - means[counts > 0].mean(), 0)
    spectrum = np.abs(np.fft.rfft(series, 2 * len(series))) ** 2
    likeness = np.fft.irfft(spectrum)[: len(series) // 2 + 1]
    if likeness[0] <= 0:
        return None
    likeness /= likeness[0]
    is_peak = (likeness >= CLEAR) & (likeness - np.minimum.accumulate(likeness) >= CLEAR)
    is_peak[:LEAST_LAG] = False
    return float(np.where(is_peak, likeness, 0).argmax() * step) if is_peak.any() else None
