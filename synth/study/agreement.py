"""Whether two evaluators put machines in the same order."""

from collections.abc import Sequence

import numpy as np

TIE = 0.01
"""Two times that differ by less than this fraction of the shorter are tied."""

_ROWS_AT_A_TIME = 256


def ranks(times: Sequence[float]) -> list[int]:
    """For each, one more than the number that are faster by more than a tie."""
    slowed = np.sort(times) * (1 + TIE)
    return [int(each) + 1 for each in np.searchsorted(slowed, times, side="right")]


def kendall_tau(first: Sequence[float], second: Sequence[float]) -> float | None:
    """Tau-b. None if `first` ties every pair, and so has no order to agree with."""
    times = np.array([first, second])
    slowed = times * (1 + TIE)
    agreement, ordered = 0, np.zeros(2)
    for start in range(0, len(first), _ROWS_AT_A_TIME):
        is_faster = slowed[:, start : start + _ROWS_AT_A_TIME, None] <= times[:, None, :]
        is_slower = times[1, start : start + _ROWS_AT_A_TIME, None] >= slowed[1]
        agreement += int(np.count_nonzero(is_faster[0] & is_faster[1]))
        agreement -= int(np.count_nonzero(is_faster[0] & is_slower))
        ordered += [np.count_nonzero(each) for each in is_faster]
    if not ordered[0]:
        return None
    return float(agreement / np.sqrt(ordered.prod())) if ordered[1] else 0.0
