"""Which resource limits a kernel: halve one latency or one gap at a time, and emulate again."""

from collections.abc import Sequence

import numpy as np

from synth.jit import Array
from synth.models.emulation import GAP, LATENCY
from synth.models.latency_gap import AS_IT_IS, Emulated
from synth.models.resources import RESOURCES

_BUDGET = 18_000
"""Warp instructions for each changed parameter, over all of a kernel's strata."""

_MOST_STRATA = 3
_NEGLIGIBLE = 0.01


def savings(models: Sequence[Emulated], cycles: Sequence[float]) -> Array:
    """The cycles that halving each LATENCY and GAP saves, given each stratum's model and cycles.

    The strata lie in order of size, and those at a few even steps of the time stand for the rest.
    """
    ends = np.cumsum(cycles)
    steps = (np.arange(_MOST_STRATA) + 0.5) / _MOST_STRATA * ends[-1]
    chosen, counts = np.unique(np.searchsorted(ends, steps), return_counts=True)
    saved = np.zeros((2, len(RESOURCES)))
    for index, count in zip(chosen, counts, strict=True):
        model = models[index].within(_BUDGET // len(chosen))
        saved += _shares_saved(model) * ends[-1] * count / _MOST_STRATA
    return saved


def _shares_saved(model: Emulated) -> Array:
    base, shares = model.cycles(), np.zeros((2, len(RESOURCES)))
    # No parameter can save more than all of its uses add up to.
    at_most = {LATENCY: model.waited, GAP: model.busy}
    for parameter, totals in at_most.items():
        for resource in np.flatnonzero(totals > _NEGLIGIBLE * base):
            scales = AS_IT_IS.copy()
            scales[parameter, resource] = 0.5
            shares[parameter, resource] = np.clip(1 - model.cycles(scales) / base, 0, 0.5)
    return shares
